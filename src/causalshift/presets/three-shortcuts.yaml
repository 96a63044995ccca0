data:
  generator: three-shortcuts
  holdout: [unseen-a, unseen-b]
train:
  steps: 700
  learning_rate: 0.002
  schedule: constant
  checks: 14
compare:
  irm:
    options: {weight: 10.0}
