name: best_on_test
title: Choosing the epoch on the test set
backbone: gcn
weights: supervised_contextpred
protocol: paper
seeds:
- 0
- 1
- 2
set:
  epochs: 50
columns:
  BBBP:
    dataset: bbbp
rows:
- label: GPF
  method: gpf
- label: GPF-Plus
  method: gpf_plus
- label: VGP as released
  method: vgp_released
