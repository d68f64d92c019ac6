name: objectives_nodes
title: Objectives by methods on Cora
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
  epochs: 50
columns:
  random:
    dataset: cora
    weights: random
  edge_pred:
    dataset: cora
    objective: edge_pred
  edge_pred_gppt:
    dataset: cora
    objective: edge_pred_gppt
  edge_pred_graphprompt:
    dataset: cora
    objective: edge_pred_graphprompt
  attr_mask:
    dataset: cora
    objective: attr_mask
  context_pred:
    dataset: cora
    objective: context_pred
  dgi:
    dataset: cora
    objective: dgi
  argva:
    dataset: cora
    objective: argva
  graphmae:
    dataset: cora
    objective: graphmae
  dsla:
    dataset: cora
    objective: dsla
  grace:
    dataset: cora
    objective: grace
  gca:
    dataset: cora
    objective: gca
  mvgrl:
    dataset: cora
    objective: mvgrl
  graphcl:
    dataset: cora
    objective: graphcl
  simgrace:
    dataset: cora
    objective: simgrace
  paretognn:
    dataset: cora
    objective: paretognn
  multigprompt:
    dataset: cora
    objective: multigprompt
  graphacl:
    dataset: cora
    objective: graphacl
  dssl:
    dataset: cora
    objective: dssl
  psp:
    dataset: cora
    objective: psp
  gft:
    dataset: cora
    objective: gft
  prodigy:
    dataset: cora
    objective: prodigy
  supervised:
    dataset: cora
    objective: supervised
  random walk transformer:
    dataset: cora
    backbone: g2pm
    weights: random
  g2pm:
    dataset: cora
    backbone: g2pm
    objective: g2pm
rows:
- label: Linear
  method: linear
- label: GraphPrompt
  method: graphprompt
- label: GPF
  method: gpf
- label: EdgePrompt+
  method: edgeprompt_plus
- label: MultiGPrompt
  method: multigprompt
- label: MLP
  method: mlp
- label: SGC
  method: sgc
- label: Label propagation
  method: label_propagation
- label: From scratch
  method: scratch
- label: LoRA
  method: lora
