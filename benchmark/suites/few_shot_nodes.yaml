title: "Few-shot nodes"
backbone: gcn
shots: [1, 5, 20]
seeds: [0, 1, 2, 3, 4]
set: {redraw_shots: true}
columns:
  # Their public splits hold 20 training nodes a class, so at 20 shots the draws differ only in validation.
  Cora: {dataset: cora}
  CiteSeer: {dataset: citeseer}
  # Its smallest class has 10 nodes in all.
  Wisconsin: {dataset: wisconsin, set: {shot_rule: per_class_at_most}}
rows:
  - {label: Linear, method: linear}
  - {label: GPPT, method: gppt}
  - {label: GraphPrompt, method: graphprompt}
  - {label: GPF, method: gpf}
  - {label: GPF-Plus, method: gpf_plus}
  - {label: EdgePrompt+, method: edgeprompt_plus}
  - {label: VGP, method: vgp}
  - {label: MLP, method: mlp}
  - {label: SGC, method: sgc}
  - {label: Label propagation, method: label_propagation}
  - {label: From scratch, method: scratch}
  - {label: LoRA, method: lora}
