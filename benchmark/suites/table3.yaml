title: "Table 3: VGP's components"
published: vgp_table3
backbone: vig_m
plot: [rows]
columns:
  CUB: {dataset: cub}
  GTSRB: {dataset: gtsrb}
rows:
  - {label: Linear Probing, method: linear}
  - {label: SeLo-Graph, method: vgp, set: {selo_edge: false, selo_node: false}}
  - {label: SeLo-Graph + Edge, method: vgp, set: {selo_node: false}}
  - {label: SeLo-Graph + Edge + Node, method: vgp}
