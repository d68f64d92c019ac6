# Each list starts with its cheapest rows, since of equal validation scores the earlier row is recommended.
title: Shortlist
recommend: true
by_data:
  molecules:
    backbone: gin
    seeds: [0, 1, 2]
    set: {epochs: 15}
    rows:
      - {label: Random forest, method: forest}
      - {label: WL kernel, method: wl_kernel}
      - {label: Linear, method: linear}
      - {label: GPF, method: gpf}
      - {label: VGP, method: vgp}
      - {label: LoRA, method: lora}
  images:
    backbone: vit_ti
    seeds: [0]
    set: {epochs: 10}
    rows:
      - {label: Linear, method: linear}
      - {label: VPT, method: vpt}
      - {label: VGP, method: vgp}
      - {label: LoRA, method: lora}
  nodes:
    backbone: gcn
    seeds: [0, 1, 2]
    set: {epochs: 100}
    rows:
      - {label: Label propagation, method: label_propagation}
      - {label: SGC, method: sgc}
      - {label: MLP, method: mlp}
      - {label: Linear, method: linear}
      - {label: GPF, method: gpf}
      - {label: EdgePrompt+, method: edgeprompt_plus}
      - {label: VGP, method: vgp}
      - {label: LoRA, method: lora}
      - {label: From scratch, method: scratch}
  graphs:
    backbone: gin
    seeds: [0, 1, 2]
    set: {epochs: 30}
    rows:
      - {label: WL kernel, method: wl_kernel}
      - {label: MLP, method: mlp}
      - {label: Linear, method: linear}
      - {label: GPF, method: gpf}
      - {label: EdgePrompt+, method: edgeprompt_plus}
      - {label: VGP, method: vgp}
      - {label: LoRA, method: lora}
      - {label: From scratch, method: scratch}
