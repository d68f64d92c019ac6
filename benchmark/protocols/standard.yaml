# A fair comparison: nothing here may depend on the method.
# The version also stands for what all runs share: the loop, the loss, the metrics and the few-shot draws.
# Raise it, and that of paper.yaml, when a change to any of those moves a result.
- version: 2
  source: graphprompt-bench

- when: {inputs: image}
  settings: {schedule: cosine, lr: 1.0e-2}
