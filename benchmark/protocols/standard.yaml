# A fair comparison: nothing here may depend on the method.
- source: graphprompt-bench

- when: {inputs: image}
  settings: {schedule: cosine, lr: 1.0e-2}

# Few samples mean few steps.
- when: {inputs: graph}
  settings: {lr: 1.0e-2}
