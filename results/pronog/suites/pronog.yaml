name: pronog
title: 'ProNoG''s table: one-shot nodes of heterophilic graphs'
published: pronog
backbone: gcn
objective: graphcl
shots: 1
seeds:
- 0
- 1
- 2
- 3
- 4
set:
  redraw_shots: true
  feature_width: 128
  epochs: 50
columns:
  Wisconsin:
    dataset: wisconsin
  Squirrel:
    dataset: squirrel
  Chameleon:
    dataset: chameleon
  Cornell:
    dataset: cornell
rows:
- label: Full Fine-Tune
  method: full
- label: GraphCL
  method: linear
- label: Prototypes
  method: prototypes
- label: GPPT
  method: gppt
- label: GraphPrompt
  method: graphprompt
- label: GraphPrompt+
  method: graphprompt_plus
- label: ProNoG
  method: pronog
