data:
  kind: text
  source: --data
  holdout: null
backbone:
  name: google/bert_uncased_L-2_H-128_A-2
  tune: true
  text_dropout: 0.0
enable:
  environments: true
  invariant: true
  ablation: false
  cam: false
train:
  steps: 700
  batch_size: 32
  learning_rate: 0.0004
  schedule: constant
  average: 0.98
  checks: 7
compare:
  irm:
    options: {weight: 10.0}
    train: {groups: [inferred], batches: balanced}
  groupdro:
    train: {groups: [inferred]}
  dfr:
    enabled: false
  eiil:
    enabled: false
  poe: # these three need a bias under bias.names
    bias: null
  reweight:
    enabled: false
    objective: reweight
  distil:
    enabled: false
    objective: distil
  prior:
    enabled: true
    objective: poe
    bias: prior
