# The paper gives this figure's values only as a picture, so there is no published table.
title: "Figure 4: the blending factors"
backbone: vig_m
plot: [alpha, beta]
columns:
  CUB: {dataset: cub}
  CIFAR: {dataset: cifar100}
  GTSRB: {dataset: gtsrb}
  SVHN: {dataset: svhn}
rows:
  - {label: alpha = 0.05, math_label: '$\alpha = 0.05$', method: vgp, set: {alpha: 0.05}}
  - {label: alpha = 0.1, math_label: '$\alpha = 0.1$', method: vgp, set: {alpha: 0.1}}
  - {label: alpha = 0.2, math_label: '$\alpha = 0.2$', method: vgp, set: {alpha: 0.2}}
  - {label: alpha = 0.3, math_label: '$\alpha = 0.3$', method: vgp, set: {alpha: 0.3}}
  - {label: alpha = 0.5, math_label: '$\alpha = 0.5$', method: vgp, set: {alpha: 0.5}}
  - {label: alpha = 0.8, math_label: '$\alpha = 0.8$', method: vgp, set: {alpha: 0.8}}
  - {label: beta = 0.05, math_label: '$\beta = 0.05$', method: vgp, set: {beta: 0.05}}
  - {label: beta = 0.1, math_label: '$\beta = 0.1$', method: vgp, set: {beta: 0.1}}
  - {label: beta = 0.2, math_label: '$\beta = 0.2$', method: vgp, set: {beta: 0.2}}
  - {label: beta = 0.3, math_label: '$\beta = 0.3$', method: vgp, set: {beta: 0.3}}
  - {label: beta = 0.5, math_label: '$\beta = 0.5$', method: vgp, set: {beta: 0.5}}
  - {label: beta = 0.8, math_label: '$\beta = 0.8$', method: vgp, set: {beta: 0.8}}
