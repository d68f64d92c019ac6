title: "RELIEF's table, GraphCL block"
published: relief
published_block: GraphCL
backbone: gin
weights: graphcl
protocol: paper
shots: 50
seeds: [1, 2, 3, 4, 5]
set: {shot_rule: total}
columns:
  BBBP: {dataset: bbbp}
  Tox21: {dataset: tox21, set: {split_seed: 2}}
  ToxCast: {dataset: toxcast, set: {split_seed: 5}}
  SIDER: {dataset: sider, set: {split_seed: 2}}
rows:
  - {label: Full Fine-Tune, method: full}
  - {label: GPF, method: gpf}
  - {label: GPF-Plus, method: gpf_plus}
  - {label: SUPT (soft), method: supt_soft}
  - {label: SUPT (hard), method: supt_hard}
  - {label: All-in-One, method: all_in_one}
  - {label: RELIEF, method: relief}
