data:
  generator: rotated-mnist
  holdout: all
train:
  steps: 700
  learning_rate: 0.002
  schedule: constant
  checks: 14
compare:
  irm:
    options: {weight: 10.0}
