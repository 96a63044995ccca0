data:
  source: pacs
  holdout: all
  size: 224
  val_fraction: 0.2
backbone:
  name: timm/resnet50.a1_in1k
  tune: true
enable:
  environments: false
  invariant: false
  ablation: false
train:
  steps: 5001
  batch_size: 32
  batches: per_group
  learning_rate: 0.00005
  schedule: constant
  augment: domainbed
  select: group_mean
  checks: 50
search:
  draws: 20
  ranges:
    train.learning_rate: {log_uniform: [0.00001, 0.000316]}
    train.batch_size: {log_uniform: [8, 45]}
    train.l2: {log_uniform: [0.0000005, 0.005]}
    network.dropout: {choice: [0.0, 0.1, 0.5]}
  rules: [swad, leave_one_out, oracle]
compare:
  irm:
    options: {weight: 100.0, warmup: 0.1}
    search:
      ranges:
        options.weight: {log_uniform: [0.1, 100000]}
        options.warmup: {log_uniform: [0.0002, 0.99]}
  groupdro:
    train: {batches: per_group}
    search:
      ranges:
        options.step_size: {log_uniform: [0.001, 0.1]}
  balanced:
    enabled: false
  dfr:
    enabled: false
  eiil:
    enabled: false
  importance:
    train: {batches: plain, batch_size: 96}
  coral:
    search:
      ranges:
        options.weight: {log_uniform: [0.1, 10]}
