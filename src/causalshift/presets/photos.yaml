data:
  source: --data
  holdout: all
  size: 224
  split_rule: stable
backbone:
  name: facebook/dinov2-small
network:
  dropout: 0.5
train:
  steps: 700
  batch_size: 128
  learning_rate: 0.001
  schedule: constant
  average: 0.99
  checks: 14
names:
  model: google/siglip-base-patch16-224
compare:
  irm:
    options: {weight: 10.0}
