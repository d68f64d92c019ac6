title: Robustness of tuned prompts on Cora
backbone: gcn
shots: 5
seeds: [0, 1, 2, 3, 4]
# Features stay raw, since GPromptShield's thresholds are for bags of words.
set: {redraw_shots: true, epochs: 50}
columns:
  # Prompts train on the clean graph. These columns hold its score, and the report plots those under damage.
  Evasion, from GRACE: {dataset: cora, objective: grace, set: &evasion {noise_rate: 0.8, attack_budget: 0.2}}
  Evasion, from random weights: {dataset: cora, weights: random, set: *evasion}
  # Prompts train and are tested on the attacker's graph, with an encoder from the clean one.
  Poisoning, 0%: {dataset: "metattack:cora_0", weights: &clean "pretrain:grace@metattack:cora_0"}
  Poisoning, 10%: {dataset: "metattack:cora_10", weights: *clean}
  Poisoning, 20%: {dataset: "metattack:cora_20", weights: *clean}
rows:
  - {label: Linear, method: linear}
  - {label: GraphPrompt, method: graphprompt}
  - {label: GPF, method: gpf}
  - {label: EdgePrompt+, method: edgeprompt_plus}
  - {label: GPromptShield, method: gpromptshield}
  - {label: GPromptShield with pseudo-labels, method: gpromptshield, set: {pseudo_labels: 80}}
  - {label: MLP, method: mlp}
  - {label: SGC, method: sgc}
  - {label: Label propagation, method: label_propagation}
  - {label: From scratch, method: scratch}
  - {label: LoRA, method: lora}
