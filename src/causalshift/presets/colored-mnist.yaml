data:
  generator: colored-mnist
  size: 14
backbone:
  name: mlp
# Chosen on source validation: two classes with noisy labels do better with few latents and a longer run.
network:
  latents: 8
train:
  steps: 1400
  learning_rate: 0.002
  schedule: constant
  checks: 14
evaluate:
  groups: [label, colour]
compare:
  irm:
    options: {weight: 10.0}
  # The recipes of Arjovsky et al. 2019 and Creager et al. 2021. Their values were chosen on test accuracy.
  erm_published:
    enabled: false
    oracle: true
    objective: erm
    network: {width: 390, latents: 0}
    train: {steps: 501, batches: full, learning_rate: 0.00049, l2: 0.0011, select: last}
  irm_published:
    enabled: false
    oracle: true
    objective: irm
    options: {weight: 91257.0, warmup: 0.379, reset_optimizer: false}
    network: {width: 390, latents: 0}
    train: {steps: 501, batches: full, learning_rate: 0.00049, l2: 0.0011, select: last}
  eiil_published:
    enabled: false
    oracle: true
    objective: irm
    options: {weight: 91257.0, warmup: 0.379, reset_optimizer: false}
    network: {width: 390, latents: 0}
    train: {steps: 501, batches: full, learning_rate: 0.00049, l2: 0.0011, select: last, groups: [eiil]}
