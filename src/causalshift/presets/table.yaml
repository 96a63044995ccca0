data:
  kind: table
  source: --data
  holdout: all
  split_rule: stable
backbone:
  name: none
enable:
  cam: false
network:
  dropout: 0.0
train:
  batch_size: 128
  learning_rate: 0.003
  average: 0.99
