title: "EdgePrompt's table, EP-GPPT block"
published: edgeprompt
published_block: EP-GPPT
backbone: gin
protocol: paper
shots: 50
seeds: [0, 1, 2, 3, 4]
set: {test_every: 20}
columns:
  ENZYMES: {dataset: enzymes, weights: enzymes_edge_pred_gppt}
  DD: {dataset: dd, weights: dd_edge_pred_gppt}
  NCI1: {dataset: nci1, weights: nci1_edge_pred_gppt}
  NCI109: {dataset: nci109, weights: nci109_edge_pred_gppt}
  Mutagenicity: {dataset: mutagenicity, weights: mutagenicity_edge_pred_gppt}
rows:
  - {label: Classifier Only, method: linear}
  - {label: GraphPrompt, method: graphprompt}
  - {label: All-in-One, method: all_in_one}
  - {label: GPF, method: gpf}
  - {label: GPF-Plus, method: gpf_plus}
  - {label: EdgePrompt, method: edgeprompt}
  - {label: EdgePrompt+, method: edgeprompt_plus}
