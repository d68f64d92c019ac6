name: few_shot_nodes
title: Few-shot nodes
backbone: gcn
shots:
- 1
- 5
- 20
seeds:
- 0
- 1
- 2
- 3
- 4
set:
  redraw_shots: true
  epochs: 50
columns:
  Cora:
    dataset: cora
  CiteSeer:
    dataset: citeseer
  Wisconsin:
    dataset: wisconsin
    set:
      shot_rule: per_class_at_most
rows:
- label: Linear
  method: linear
- label: GPPT
  method: gppt
- label: GraphPrompt
  method: graphprompt
- label: GPF
  method: gpf
- label: GPF-Plus
  method: gpf_plus
- label: EdgePrompt+
  method: edgeprompt_plus
- label: VGP
  method: vgp
- label: GPromptShield
  method: gpromptshield
- label: DAGPrompT
  method: dagprompt
- label: UniPrompt
  method: uniprompt
- label: PSP
  method: psp
  weights: pretrain:psp
- label: Linear on PSP's weights
  method: linear
  weights: pretrain:psp
- label: Self-Pro
  method: selfpro
  weights: pretrain:graphacl
- label: Linear on GraphACL
  method: linear
  weights: pretrain:graphacl
- label: GFT
  method: gft
  weights: pretrain:gft
- label: Linear on GFT's weights
  method: linear
  weights: pretrain:gft
- label: Prodigy
  method: prodigy
  weights: pretrain:prodigy
- label: GraphPrompter
  method: prodigy
  weights: pretrain:prodigy
  set:
    selected: 3
    cached: 3
- label: MLP
  method: mlp
- label: SGC
  method: sgc
- label: H2GCN
  method: h2gcn
- label: Label propagation
  method: label_propagation
- label: From scratch
  method: scratch
- label: LoRA
  method: lora
