data:
  kind: text
  source: --data
  holdout: null
  val_fraction: 0.05
  test_fraction: 0.1
  columns:
    together: claim
backbone:
  name: google/bert_uncased_L-2_H-128_A-2
  tune: true
  text_dropout: 0.0
enable:
  environments: false
  invariant: false
  ablation: false
  cam: false
train:
  steps: 700
  batch_size: 32
  learning_rate: 0.0004
  schedule: constant
  average: 0.98
  checks: 2
bias:
  names: [second_only]
  models: [logistic, mlp, google/bert_uncased_L-2_H-128_A-2]
  steps: 400
compare:
  erm:
    network: {latents: 0}
  irm:
    options: {weight: 10.0}
    network: {latents: 0}
    train: {groups: [inferred], batches: balanced}
  groupdro:
    network: {latents: 0}
    train: {groups: [inferred]}
  balanced:
    network: {latents: 0}
  dfr:
    enabled: false
  eiil:
    enabled: false
  poe:
    enabled: true
    bias: null
    network: {latents: 0}
  reweight:
    enabled: true
    objective: reweight
    network: {latents: 0}
  distil:
    enabled: true
    objective: distil
    network: {latents: 0}
  prior:
    enabled: true
    objective: poe
    bias: prior
    network: {latents: 0}
  poe_logistic:
    enabled: true
    objective: poe
    bias_model: logistic
    network: {latents: 0}
  poe_mlp:
    enabled: true
    objective: poe
    bias_model: mlp
    network: {latents: 0}
  poe_bert:
    enabled: true
    objective: poe
    bias_model: google/bert_uncased_L-2_H-128_A-2
    network: {latents: 0}
