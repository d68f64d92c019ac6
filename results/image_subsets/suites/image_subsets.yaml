name: image_subsets
title: Visual prompts on subsets of GTSRB and DTD
backbone: vit_ti
shots: 10
set:
  epochs: 8
  image_size: 96
  batch_size: 16
columns:
  GTSRB subset:
    dataset: data/images/gtsrb.zip
  DTD subset:
    dataset: data/images/dtd10.zip
rows:
- label: Linear
  method: linear
- label: Two-layer head alone
  method: mlp_probe
- label: InsVP
  method: insvp
- label: E2VPT
  method: e2vpt
- label: DAM-VP
  method: dam_vp
- label: VPT shallow
  method: vpt
  set:
    deep: false
- label: VPT deep
  method: vpt
- label: VFPT
  method: vfpt
- label: VP
  method: vp
- label: AutoVP
  method: autovp
- label: Adapter
  method: adapter
- label: GPF
  method: gpf
- label: GPF-Plus
  method: gpf_plus
- label: GraphPrompt per layer
  method: graphprompt_layers
- label: VGP
  method: vgp
- label: Full Fine-Tune
  method: full
