data:
  kind: embeddings
  source: --data
  holdout: all
  split_rule: stable
backbone:
  name: none
enable:
  cam: false
network:
  dropout: 0.5
train:
  steps: 700
  batch_size: 128
  learning_rate: 0.001
  schedule: constant
  average: 0.99
  checks: 14
compare:
  irm:
    options: {weight: 10.0}
