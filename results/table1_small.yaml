# The VGP paper's Table 1 in miniature: another backbone, other weights and other data.
# docs/pretraining.md, under "Distillation", has the command that makes the weights.
title: Prompts on a vision GNN
published: vgp_table1
backbone: vig_ti
weights: vig_ti_distilled.safetensors
shots: 10
seeds: [0, 1, 2]
set: {epochs: 20}
columns:
  GTSRB subset: {dataset: data/images/gtsrb.zip}
  DTD subset: {dataset: data/images/dtd10.zip}
  Digits: {dataset: digits}
rows:
  - {label: Full Fine-Tune, method: full}
  - {label: Linear, method: linear}
  - {label: Adapter, method: adapter}
  - {label: LoRA, method: lora}
  - {label: VP, method: vp}
  - {label: VPT, method: vpt}
  - {label: DAM-VP, method: dam_vp}
  - {label: InsVP, method: insvp}
  - {label: VFPT, method: vfpt}
  - {label: GraphPrompt, method: graphprompt_layers}
  - {label: GPPT, method: gppt}
  - {label: GPF, method: gpf}
  - {label: GPF-Plus, method: gpf_plus}
  - {label: VGP, method: vgp}
  - {label: VGP as released, method: vgp_released}
