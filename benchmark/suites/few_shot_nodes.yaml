title: "Few-shot nodes"
backbone: gcn
shots: [1, 5, 20]
seeds: [0, 1, 2, 3, 4]
set: {redraw_shots: true, epochs: 50}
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
  - {label: GPromptShield, method: gpromptshield}
  - {label: DAGPrompT, method: dagprompt}
  - {label: UniPrompt, method: uniprompt}
  # These need their own objectives. A probe of the same weights shows what the prompt adds.
  - {label: PSP, method: psp, weights: &psp "pretrain:psp"}
  - {label: Linear on PSP's weights, method: linear, weights: *psp}
  - {label: Self-Pro, method: selfpro, weights: &graphacl "pretrain:graphacl"}
  - {label: Linear on GraphACL, method: linear, weights: *graphacl}
  - {label: GFT, method: gft, weights: &gft "pretrain:gft"}
  - {label: Linear on GFT's weights, method: linear, weights: *gft}
  - {label: Prodigy, method: prodigy, weights: &prodigy "pretrain:prodigy"}
  - {label: GraphPrompter, method: prodigy, weights: *prodigy, set: {selected: 3, cached: 3}}
  - {label: MLP, method: mlp}
  - {label: SGC, method: sgc}
  - {label: H2GCN, method: h2gcn}
  - {label: Label propagation, method: label_propagation}
  - {label: From scratch, method: scratch}
  - {label: LoRA, method: lora}
