name: table3
title: 'Table 3: VGP''s components'
published: vgp_table3
backbone: vig_m
plot:
- rows
columns:
  bbbp:
    dataset: bbbp
  bace:
    dataset: bace
rows:
- label: Linear Probing
  method: linear
  backbone: gin
- label: SeLo-Graph
  method: vgp
  backbone: gin
  set:
    selo_edge: false
    selo_node: false
- label: SeLo-Graph + Edge
  method: vgp
  backbone: gin
  set:
    selo_node: false
- label: SeLo-Graph + Edge + Node
  method: vgp
  backbone: gin
