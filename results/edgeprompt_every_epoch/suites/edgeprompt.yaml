name: edgeprompt
title: EdgePrompt's table, GraphCL block
published: edgeprompt
published_block: GraphCL
backbone: gin
protocol: paper
shots: 50
seeds:
- 0
- 1
- 2
- 3
- 4
set:
  test_every: 20
columns:
  ENZYMES:
    dataset: enzymes
    weights: enzymes_graphcl
  DD:
    dataset: dd
    weights: dd_graphcl
  NCI109:
    dataset: nci109
    weights: nci109_graphcl
rows:
- label: Classifier Only
  method: linear
- label: GPF-Plus
  method: gpf_plus
- label: EdgePrompt+
  method: edgeprompt_plus
