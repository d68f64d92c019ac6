title: "Few-shot graphs"
backbone: gin
shots: [5, 20, 50]
seeds: [0, 1, 2, 3, 4]
set: {redraw_shots: true, epochs: 50}
columns:
  NCI1: {dataset: nci1}
rows:
  - {label: Linear, method: linear}
  - {label: GPPT, method: gppt}
  - {label: GraphPrompt, method: graphprompt}
  - {label: GPF, method: gpf}
  - {label: GPF-Plus, method: gpf_plus}
  - {label: EdgePrompt+, method: edgeprompt_plus}
  - {label: VGP, method: vgp}
  - {label: WL kernel, method: wl_kernel}
  - {label: MLP, method: mlp}
  - {label: From scratch, method: scratch}
  - {label: LoRA, method: lora}
