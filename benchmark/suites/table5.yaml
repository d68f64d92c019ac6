title: "Table 5: parameters and operations"
kind: model_sizes
published: vgp_table5
backbone: vig_m
protocol: paper
columns:
  DTD: {dataset: dtd, classes: 47}
  CUB: {dataset: cub, classes: 200}
  NABirds: {dataset: nabirds, classes: 555}
  Dogs: {dataset: dogs, classes: 120}
  Flowers: {dataset: flowers, classes: 102}
  Food: {dataset: food101, classes: 101}
  CIFAR: {dataset: cifar100, classes: 100}
  CIFAR10: {dataset: cifar10, classes: 10}
  GTSRB: {dataset: gtsrb, classes: 43}
  SVHN: {dataset: svhn, classes: 10}
rows:
  - {label: Full Fine-Tune, method: full}
  - {label: VGP, method: vgp}
  - {label: VGP as released, method: vgp_released}
