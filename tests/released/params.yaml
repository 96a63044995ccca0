# Every key is explained in docs/parameters.md of the causalshift repository.
format: 1

data:
  source: ../images # digits, pacs, or the path of a folder or manifest
  generator: null
  holdout:          # domain names, all (each in turn) or null
  - west
  size: 12
  resize: stretch
  val_fraction: 0.3
  test_fraction: 0.15
  split_rule: exact  # exact shares of each class, or stable: new images leave the others where they are
  seed: 0
  skip_unreadable: false
  root: null
  levels: []
  columns:
    path: null
    label: null
    domain: null
    split: null
    together: null # such as a patient: related examples stay on one side of every split
  names: {}

backbone:
  name: cnn                   # cnn or mlp from scratch; or frozen: a timm or transformers name, a folder, a weights file
  architecture: null

seeds:
- 0

enable:
  disentangle: true
  dag: true
  counterfactual: true
  invariant: true
  ablation: false
  cam: true
  tsne: true

# Every method gets this network and this budget.
network:
  width: 8
  latents: 4
  dropout: 0.1
train:
  steps: 20
  batch_size: 16
  batches: plain
  learning_rate: 0.01
  weight_decay: 0.0
  l2: 0.0
  average: 0.0
  precision: float32
  groups: [domain]
  select: accuracy
  checks: 4

# The causal chain. Each share is that stage's part of train.steps.
encoder:
  share: 0.2
  weight: 0.01
  kl: 0.1
  decoder_width: 8

disentangle:
  share: 0.2
  weight: 0.01
  kl: 0.1
  independence: 0.1
  sparsity: 0.02

dag:
  share: 0.4
  weight: 0.1
  score: log_variance # or least_squares
  joint: true
  hidden: 4
  sparsity: 0.05
  threshold: 0.1
  dual_updates: 4
  learning_rate: 0.02

counterfactual:
  share: 0.2
  weight: 0.3
  fraction: 0.5

environments:
  columns: [] # metadata columns that name the environments; with none they are inferred
  references: 1
  seed: 0

invariant:
  cut: auto # auto, on or off
  strength: null

# An entry's `network` and `train` hold only what differs from the sections above.
compare:
  erm: {}

plugins: [] # Python files that register objectives of your own

evaluate:
  groups: [domain, label]

report:
  cam_images: 2
  tsne_points: 20
run:
  workers: 1
  device: cpu
