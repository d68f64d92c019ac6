# The encoder is the source's FAGCN, 2 layers of 256. Its 100 tasks are not at hand, so five are drawn here.
# As in the source, 200 steps are taken and no epoch is chosen: one shot leaves only 4 or 5 validation nodes.
title: "ProNoG's table: one-shot nodes of heterophilic graphs"
published: pronog
backbone: fagcn
objective: graphcl
shots: 1
seeds: [0, 1, 2, 3, 4]
set: {redraw_shots: true, feature_width: 128, epochs: 200, choose_from: 200, pretrain.width: 256}
columns:
  Wisconsin: {dataset: wisconsin}
  Squirrel: {dataset: squirrel}
  Chameleon: {dataset: chameleon}
  Cornell: {dataset: cornell}
rows:
  - {label: Full Fine-Tune, method: full}
  - {label: GraphCL, method: linear}
  - {label: Prototypes, method: prototypes}
  - {label: GPPT, method: gppt}
  - {label: GraphPrompt, method: graphprompt}
  - {label: GraphPrompt+, method: graphprompt_plus}
  - {label: ProNoG, method: pronog, set: {prompt_lr: 1.0e-4}}
  - {label: MLP, method: mlp}
  - {label: SGC, method: sgc}
  - {label: H2GCN, method: h2gcn}
  - {label: Label propagation, method: label_propagation}
  - {label: FAGCN, method: scratch}
  - {label: LoRA, method: lora}
