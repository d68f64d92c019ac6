title: "Table 6: split sizes"
kind: split_sizes
published: vgp_table6
columns:
  DTD: {dataset: dtd}
  CUB200: {dataset: cub}
  NABirds: {dataset: nabirds}
  Stanford-Dogs: {dataset: dogs}
  Oxford-Flowers: {dataset: flowers}
  Food101: {dataset: food101}
  CIFAR100: {dataset: cifar100}
  CIFAR10: {dataset: cifar10}
  GTSRB: {dataset: gtsrb}
  SVHN: {dataset: svhn}
