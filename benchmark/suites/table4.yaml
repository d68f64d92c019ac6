# The paper's parameter counts are those of the released code with both of its ranks set to r.
title: "Table 4: the rank"
published: vgp_table4
backbone: vig_m
plot: [rank]
columns:
  CUB: {dataset: cub}
  CIFAR: {dataset: cifar100}
  GTSRB: {dataset: gtsrb}
  SVHN: {dataset: svhn}
rows:
  - {label: r = 4, math_label: '$r = 4$', method: vgp_released, set: {rank: 4, feed_forward_rank: 4}}
  - {label: r = 8, math_label: '$r = 8$', method: vgp_released, set: {rank: 8, feed_forward_rank: 8}}
  - {label: r = 16, math_label: '$r = 16$', method: vgp_released, set: {rank: 16, feed_forward_rank: 16}}
  - {label: r = 32, math_label: '$r = 32$', method: vgp_released, set: {rank: 32, feed_forward_rank: 32}}
  - {label: r = 64, math_label: '$r = 64$', method: vgp_released, set: {rank: 64, feed_forward_rank: 64}}
  - {label: r = 128, math_label: '$r = 128$', method: vgp_released, set: {rank: 128, feed_forward_rank: 128}}
  - {label: r = 384, math_label: '$r = 384$', method: vgp_released, set: {rank: 384, feed_forward_rank: 384}}
