name: backbones_graphs
title: Backbones on NCI1
transposed: true
shots: 20
seeds:
- 0
- 1
- 2
- 3
- 4
set:
  redraw_shots: true
  epochs: 30
  pretrain.epochs: 2
  pretrain.batch_size: 64
columns:
  GIN:
    dataset: nci1
    backbone: gin
  GCN:
    dataset: nci1
    backbone: gcn
  GAT:
    dataset: nci1
    backbone: gat
  FAGCN:
    dataset: nci1
    backbone: fagcn
  Graph transformer:
    dataset: nci1
    backbone: graph_transformer
  Graphormer:
    dataset: nci1
    backbone: graphormer
  SAT:
    dataset: nci1
    backbone: sat
rows:
- label: Linear
  method: linear
- label: GPF
  method: gpf
- label: VNT
  method: vnt
- label: WL kernel
  method: wl_kernel
