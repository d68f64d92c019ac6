name: robustness
title: Robustness of tuned prompts on Cora
backbone: gcn
shots: 5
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
  Evasion, from GRACE:
    dataset: cora
    objective: grace
    set:
      noise_rate: 0.8
      attack_budget: 0.2
  Evasion, from random weights:
    dataset: cora
    weights: random
    set:
      noise_rate: 0.8
      attack_budget: 0.2
  Poisoning, 0%:
    dataset: metattack:cora_0
    weights: pretrain:grace@metattack:cora_0
  Poisoning, 10%:
    dataset: metattack:cora_10
    weights: pretrain:grace@metattack:cora_0
  Poisoning, 20%:
    dataset: metattack:cora_20
    weights: pretrain:grace@metattack:cora_0
rows:
- label: Linear
  method: linear
- label: GraphPrompt
  method: graphprompt
- label: GPF
  method: gpf
- label: EdgePrompt+
  method: edgeprompt_plus
- label: GPromptShield
  method: gpromptshield
- label: GPromptShield with pseudo-labels
  method: gpromptshield
  set:
    pseudo_labels: 80
- label: MLP
  method: mlp
- label: SGC
  method: sgc
- label: Label propagation
  method: label_propagation
- label: From scratch
  method: scratch
- label: LoRA
  method: lora
