# Each source's recipe as its released code has it. Later entries override earlier ones.
# A `when` value is one or more patterns, separated by spaces.
# `shots` is the stated rule, or `unstated`, or `none` without --shots.
- version: 2  # as in standard.yaml
  scores_every_epoch: true
  settings: {head_start: random, patience: null, choose_from: 1, least_validation: 1}
- {when: {method: vpt vfpt e2vpt insvp}, options: {init: random}}
- {when: {method: insvp}, options: {network_lr: 1.0e-3}}

# Graphs
- when: {inputs: molecule protein}
  source: GPF's code
  epoch_rule: last
  settings: {encoder_mode: train}
  options: {prompt_lr: 1.0e-3}
- {when: {inputs: protein}, epoch_rule: validation, settings: {epochs: 50}}
- {when: {inputs: molecule protein, method: full}, source: Hu et al.'s code, epoch_rule: validation}

# GPF's settings for each cell, tuned on the edge-prediction weights
- {when: {method: gpf, dataset: toxcast}, settings: {head_depth: 2}}
- {when: {method: gpf, dataset: sider}, settings: {head_depth: 3}}
- {when: {method: gpf, dataset: clintox}, settings: {head_depth: 3}}
- {when: {method: gpf, dataset: hiv}, settings: {head_depth: 2}}
- {when: {method: gpf, dataset: bace}, settings: {head_depth: 2}}
- {when: {method: gpf_plus, dataset: bbbp}, settings: {head_depth: 1}, options: {bases: 5}}
- {when: {method: gpf_plus, dataset: tox21}, settings: {head_depth: 1}, options: {bases: 10}}
- {when: {method: gpf_plus, dataset: toxcast}, settings: {head_depth: 3}, options: {bases: 5}}
- {when: {method: gpf_plus, dataset: sider}, settings: {head_depth: 3}, options: {bases: 10}}
- {when: {method: gpf_plus, dataset: clintox}, settings: {head_depth: 3}, options: {bases: 20}}
- {when: {method: gpf_plus, dataset: muv}, settings: {head_depth: 1}, options: {bases: 20}}
- {when: {method: gpf_plus, dataset: hiv}, settings: {head_depth: 2}, options: {bases: 20}}
- {when: {method: gpf_plus, dataset: bace}, settings: {head_depth: 3}, options: {bases: 5}}

# Its few-shot scripts have their own
- {when: {method: gpf, dataset: bbbp, shots: &gpfs_shots unstated total_scaffolds}, settings: {head_depth: 2}}
- {when: {method: gpf, dataset: tox21, shots: *gpfs_shots}, settings: {head_depth: 2}}
- {when: {method: gpf, dataset: toxcast, shots: *gpfs_shots}, settings: {head_depth: 2}}
- {when: {method: gpf, dataset: sider, shots: *gpfs_shots}, settings: {head_depth: 1}}
- {when: {method: gpf, dataset: clintox, shots: *gpfs_shots}, settings: {head_depth: 4}}
- {when: {method: gpf, dataset: muv, shots: *gpfs_shots}, settings: {head_depth: 2}}
- {when: {method: gpf, dataset: hiv, shots: *gpfs_shots}, settings: {head_depth: 4}}
- {when: {method: gpf, dataset: bace, shots: *gpfs_shots}, settings: {head_depth: 4}}
- {when: {method: gpf_plus, dataset: bbbp, shots: *gpfs_shots}, settings: {head_depth: 1}, options: {bases: 10}}
- {when: {method: gpf_plus, dataset: tox21, shots: *gpfs_shots}, settings: {head_depth: 3}, options: {bases: 5}}
- {when: {method: gpf_plus, dataset: toxcast, shots: *gpfs_shots}, settings: {head_depth: 3}, options: {bases: 10}}
- {when: {method: gpf_plus, dataset: sider, shots: *gpfs_shots}, settings: {head_depth: 2}, options: {bases: 5}}
- {when: {method: gpf_plus, dataset: clintox, shots: *gpfs_shots}, settings: {head_depth: 3}, options: {bases: 10}}
- {when: {method: gpf_plus, dataset: muv, shots: *gpfs_shots}, settings: {head_depth: 2}, options: {bases: 5}}
- {when: {method: gpf_plus, dataset: hiv, shots: *gpfs_shots}, settings: {head_depth: 3}, options: {bases: 5}}
- {when: {method: gpf_plus, dataset: bace, shots: *gpfs_shots}, settings: {head_depth: 3}, options: {bases: 10}}
- {when: {inputs: protein, shots: unstated}, data: {shot_rule: total}}
- {when: {inputs: protein, method: gpf gpf_plus, shots: unstated total}, settings: {lr: 1.0e-4}, options: {prompt_lr: 1.0e-4}}
- {when: {inputs: protein, method: gpf_plus, shots: unstated total}, options: {bases: 20}}

- when: {inputs: molecule protein, method: vgp vgp_released}
  source: VGP's graph code
  epoch_rule: best_on_test
  settings: {lr: 2.0e-4, head_depth: 2}
  options: {prompt_lr: 2.0e-4}
- when: {inputs: protein, method: vgp vgp_released}
  settings: {lr: 1.0e-3, batch_size: 100, dropout: 0.3, head_depth: 1}
  options: {prompt_lr: 1.0e-3}

# Few-shot molecules
- {when: {inputs: molecule, shots: unstated}, data: {shot_rule: total_scaffolds}}
- when: {inputs: molecule, shots: total}
  source: RELIEF's code
  epoch_rule: validation
  settings: {choose_from: 20, head_depth: 1}
- when: {inputs: molecule, method: relief}
  source: RELIEF's code
  epoch_rule: validation
  settings: {choose_from: 20, epochs: 50, head_depth: 3, batch_size: 128}
  options: {prompt_lr: 5.0e-4}
  data: {shot_rule: total}

# Plain node features: EdgePrompt's recipe for every method. Its release has no baselines and no link task.
- when: {inputs: graph, level: graph node}
  source: EdgePrompt's code
  epoch_rule: last
  settings: {epochs: 200, encoder_mode: train}
  options: {prompt_lr: 1.0e-3}
  data: {shot_rule: per_class_of_all, redraw_shots: true}
- {when: {inputs: graph, level: node}, data: {ego_hops: 2}}
- {when: {inputs: graph, level: node, method: edgeprompt_plus}, options: {anchors: 10}}

# ViG: one recipe for VGP and all its baselines
- when: {backbone: vig_*}
  source: VGP's image code
  epoch_rule: best_on_test
  settings:
    epochs: 110
    weight_decay: 0.005
    schedule: timm_cosine
    clip_norm: 10
    drop_last: true
    augment: crop_flip
    crop_fraction: 0.875
    mixup: 0.5
    label_smoothing: 0.19  # 0.1, applied twice
    normalisation: imagenet
    encoder_mode: train
    head_depth: 2
    position_bias: false
    train_positions: true
  options: {prompt_lr: 1.0e-3}
- {when: {backbone: vig_*, method: vgp_released}, settings: {train_positions: false}}  # it does so itself
- {when: {backbone: vig_*, method: vp dam_vp}, options: {frame: 32, init_std: 1}}
- {when: {backbone: vig_*, method: dam_vp}, options: {threshold: 35, max_clusters: 1000}}
- {when: {backbone: vig_*, method: vpt}, options: {grid_rows: 4}}
- {when: {backbone: vig_*, method: vfpt}, options: {grid_rows: 1, fourier_share: 1, dropout: 0.1}}
- {when: {backbone: vig_*, method: insvp}, options: {grid_rows: 4, tokens: 14, patch_weight: 0.02, global_weight: 0.02}}
- {when: {backbone: vig_*, method: adapter}, options: {bottleneck: 64, both_branches: true}}
- {when: {backbone: vig_*, method: graphprompt_layers}, options: {init: glorot}}

# ViT: each method's own code. Where it tunes the rate and lists no results, one from its range stands here.
- {when: {backbone: vit_*}, settings: {schedule: cosine, augment: crop_flip, crop_fraction: 0.875}}
- when: {backbone: vit_*, method: vpt vfpt e2vpt linear adapter}
  source: VPT's code
  epoch_rule: last
  settings: {optimiser: sgd, lr: 0.5, weight_decay: 1.0e-4, batch_size: 128, normalisation: imagenet}
  options: {prompt_lr: 0.5}
- {when: {backbone: vit_*, method: linear}, settings: {batch_size: 1024, lr: 0.4}}
- {when: {backbone: vit_*, method: vpt e2vpt}, options: {tokens: 5}}
- {when: {backbone: vit_*, method: vfpt}, settings: {batch_size: 64, lr: 0.25}, options: {prompt_lr: 0.25}}
- when: {backbone: vit_*, method: full}
  source: VPT's code
  epoch_rule: last
  # Its AdamW ignores the configured decay for a fixed 0.01.
  settings: {lr: 1.5e-4, weight_decay: 0.01, batch_size: 384, warm_up: 0.05, normalisation: imagenet}
- when: {backbone: vit_*, method: dam_vp}
  source: DAM-VP's code
  # A misspelt key turns its momentum off, and its schedule gives the head and the frames one rate.
  settings: {optimiser: plain_sgd, lr: 0.1, epochs: 50, batch_size: 128, warm_up: 0.2}
  options: {prompt_lr: 0.1, init_std: 1, threshold: 10, max_clusters: 1000}
- when: {backbone: vit_*, method: insvp}
  source: InsVP's code
  epoch_rule: best_on_test
  settings: {batch_size: 64, warm_up: 0.2, mixup: 0.5, label_smoothing: 0.1, normalisation: imagenet, weight_decay: 0.001}
  options: {prompt_lr: 1.0e-3}
- when: {backbone: vit_*, method: insvp, dataset: cifar10}
  settings: {lr: 0.002, weight_decay: 0.001}
  options: {prompt_lr: 0.002, network_lr: 0.002}
- when: {backbone: vit_*, method: insvp, dataset: cifar100}
  settings: {lr: 0.003, weight_decay: 0.0005}
  options: {prompt_lr: 0.003, network_lr: 0.003, tokens: 20}
- when: {backbone: vit_*, method: insvp, dataset: cub}
  settings: {lr: 0.0007, weight_decay: 0.002}
  options: {prompt_lr: 0.0007, network_lr: 0.0007, tokens: 9}
- when: {backbone: vit_*, method: insvp, dataset: dogs}
  settings: {lr: 0.0005, weight_decay: 0.005}
  options: {prompt_lr: 0.0005, network_lr: 0.0005}
- when: {backbone: vit_*, method: insvp, dataset: dtd}
  settings: {lr: 0.001, weight_decay: 0.5}
  options: {prompt_lr: 0.001, network_lr: 0.001}
- when: {backbone: vit_*, method: insvp, dataset: flowers}
  settings: {lr: 0.001, weight_decay: 1}
  options: {prompt_lr: 0.001, network_lr: 0.001}
- when: {backbone: vit_*, method: insvp, dataset: food101}
  settings: {lr: 0.0005, weight_decay: 0.001}
  options: {prompt_lr: 0.0005, network_lr: 0.0005}
- when: {backbone: vit_*, method: insvp, dataset: gtsrb}
  settings: {lr: 0.002, weight_decay: 0.07}
  options: {prompt_lr: 0.002, network_lr: 0.002}
- when: {backbone: vit_*, method: insvp, dataset: nabirds}
  settings: {lr: 0.005, weight_decay: 0.002}
  options: {prompt_lr: 0.005, network_lr: 0.005}
- when: {backbone: vit_*, method: insvp, dataset: svhn}
  settings: {lr: 0.004, weight_decay: 0.001}
  options: {prompt_lr: 0.004, network_lr: 0.004}
- when: {backbone: vit_*, method: autovp}
  source: AutoVP's code
  epoch_rule: best_on_test
  settings:
    epochs: 200
    batch_size: 128
    schedule: steps
    test_every: 10
    augment: none
    crop_fraction: 1
  options: {prompt_lr: 1.0e-3}
- {when: {backbone: vit_*, method: autovp, dataset: flowers}, settings: {batch_size: 64}}
- {when: {backbone: vit_*, method: autovp, dataset: dtd}, settings: {batch_size: 32}}
