data:
  source: --data
  holdout: null
  size: 224
  resize: crop
  columns:
    path: img_filename
    label: y
  names:
    y: {"0": landbird, "1": waterbird}
    place: {"0": land, "1": water}
backbone:
  name: facebook/dinov2-small
network:
  dropout: 0.5
train:
  steps: 200
  batch_size: 256
  learning_rate: 0.008
  checks: 7
environments:
  columns: [place]
evaluate:
  groups: [label, place]
compare:
  irm:
    options: {weight: 10.0}
    train: {groups: [place]}
  groupdro:
    options: {step_size: 0.035}
    train: {groups: [label, place]}
  importance:
    train: {groups: [label, place]}
  irm_groupdro:
    train: {groups: [label, place]}
  coral:
    train: {groups: [place]}
  vrex:
    train: {groups: [label, place]}
  dfr:
    train: {groups: [label, place]}
  causal_groupdro:
    train: {groups: [label, place]}
names:
  model: google/siglip-base-patch16-224
