title: "Objectives by methods on NCI1"
backbone: gin
shots: 20
seeds: [0, 1, 2, 3, 4]
set: {redraw_shots: true, epochs: 30, pretrain.epochs: 2, pretrain.batch_size: 64}
transposed: true
columns:
  random: {dataset: nci1, weights: random}
  edge_pred: {dataset: nci1, objective: edge_pred}
  edge_pred_gppt: {dataset: nci1, objective: edge_pred_gppt}
  edge_pred_graphprompt: {dataset: nci1, objective: edge_pred_graphprompt}
  attr_mask: {dataset: nci1, objective: attr_mask}
  context_pred: {dataset: nci1, objective: context_pred}
  dgi: {dataset: nci1, objective: dgi}
  argva: {dataset: nci1, objective: argva}
  graphmae: {dataset: nci1, objective: graphmae}
  dsla: {dataset: nci1, objective: dsla}
  grace: {dataset: nci1, objective: grace}
  gca: {dataset: nci1, objective: gca}
  mvgrl: {dataset: nci1, objective: mvgrl}
  graphcl: {dataset: nci1, objective: graphcl}
  simgrace: {dataset: nci1, objective: simgrace}
  paretognn: {dataset: nci1, objective: paretognn}
  multigprompt: {dataset: nci1, objective: multigprompt}
  graphacl: {dataset: nci1, objective: graphacl}
  dssl: {dataset: nci1, objective: dssl}
  psp: {dataset: nci1, objective: psp}
  gft: {dataset: nci1, objective: gft}
  supervised: {dataset: nci1, objective: supervised}
rows:
  - {label: Linear, method: linear}
  - {label: GraphPrompt, method: graphprompt}
  - {label: GPF, method: gpf}
  - {label: EdgePrompt+, method: edgeprompt_plus}
  - {label: MultiGPrompt, method: multigprompt}
  - {label: WL kernel, method: wl_kernel}
  - {label: MLP, method: mlp}
  - {label: From scratch, method: scratch}
  - {label: LoRA, method: lora}
