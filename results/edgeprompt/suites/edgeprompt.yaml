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
  NCI1:
    dataset: nci1
    weights: nci1_graphcl
  NCI109:
    dataset: nci109
    weights: nci109_graphcl
  Mutagenicity:
    dataset: mutagenicity
    weights: mutagenicity_graphcl
rows:
- label: Classifier Only
  method: linear
- label: GraphPrompt
  method: graphprompt
- label: All-in-One
  method: all_in_one
- label: GPF
  method: gpf
- label: GPF-Plus
  method: gpf_plus
- label: EdgePrompt
  method: edgeprompt
- label: EdgePrompt+
  method: edgeprompt_plus
