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
  steps: 200
  batch_size: 256
  learning_rate: 0.008
  checks: 7
names:
  model: google/siglip-base-patch16-224
compare:
  irm:
    options: {weight: 10.0}
  groupdro:
    options: {step_size: 0.035}
