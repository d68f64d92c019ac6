name: backbones_molecules
title: Backbones on BACE
objective: descriptors
transposed: true
shots: 50
seeds:
- 0
- 1
- 2
set:
  redraw_shots: true
  shot_rule: per_class_at_most
  epochs: 15
  pretrain.epochs: 5
  pretrain.batch_size: 32
columns:
  GIN:
    dataset: bace
    backbone: gin
  FAGCN:
    dataset: bace
    backbone: fagcn
  Graphormer:
    dataset: bace
    backbone: graphormer
  SAT:
    dataset: bace
    backbone: sat
rows:
- label: Linear
  method: linear
- label: GPF
  method: gpf
- label: VNT
  method: vnt
- label: Random forest
  method: forest
