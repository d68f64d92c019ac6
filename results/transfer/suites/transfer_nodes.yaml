name: transfer_nodes
title: Transfer between Cora and CiteSeer
backbone: gcn
transposed: true
shots: 5
seeds:
- 0
- 1
- 2
- 3
- 4
set:
  redraw_shots: true
  feature_width: 128
  epochs: 50
columns:
  Cora from random weights:
    dataset: cora
    weights: random
  Cora from itself:
    dataset: cora
    objective: grace
  Cora from CiteSeer:
    dataset: cora
    objective: grace@citeseer
  CiteSeer from random weights:
    dataset: citeseer
    weights: random
  CiteSeer from itself:
    dataset: citeseer
    objective: grace
  CiteSeer from Cora:
    dataset: citeseer
    objective: grace@cora
rows:
- label: Linear
  method: linear
- label: GraphPrompt
  method: graphprompt
- label: GPF
  method: gpf
- label: EdgePrompt+
  method: edgeprompt_plus
