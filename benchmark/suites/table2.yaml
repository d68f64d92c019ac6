title: "Table 2: eight molecule sets and PPI"
published: vgp_table2
backbone: gin
weights: supervised_edgepred
seeds: [0, 1, 2, 3, 4]
columns:
  BBBP: {dataset: bbbp}
  Tox21: {dataset: tox21}
  ToxCast: {dataset: toxcast}
  SIDER: {dataset: sider}
  ClinTox: {dataset: clintox}
  MUV: {dataset: muv}
  HIV: {dataset: hiv}
  BACE: {dataset: bace}
  PPI: {dataset: ppi, weights: bio_supervised_edgepred}
rows:
  - {label: Full Fine-Tune, method: full}
  - {label: GPPT, method: gppt}
  - {label: GPPT (w/o ol), method: gppt, set: {orthogonality: 0}}
  - {label: GraphPrompt, method: graphprompt}
  - {label: GPF, method: gpf}
  - {label: GPF-Plus, method: gpf_plus}
  - {label: VGP, method: vgp}
  - {label: VGP as released, method: vgp_released}
  - {label: Linear, method: linear}
  - {label: Two-layer head alone, method: mlp_probe}
  - {label: Random forest, method: forest}
  - {label: WL kernel, method: wl_kernel}
  - {label: From scratch, method: scratch}
  - {label: LoRA, method: lora}
