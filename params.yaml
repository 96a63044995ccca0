# Every key is explained in docs/parameters.md of the causalshift repository.
format: 2

data:
  kind: images # images, text, embeddings or table
  source: digits # digits, pacs, or the path of a folder, a table or a file of vectors
  labels: null # the table that labels embeddings, or a folder of images
  generator: null
  holdout: [unseen] # the domains to test on: their names, all (each in turn) or null
  size: 28
  resize: stretch
  val_fraction: 0.15
  test_fraction: 0.15
  split_rule: exact # exact shares of each class, or stable: new images leave the others where they are
  seed: 0
  skip_unreadable: false
  root: null
  levels: []
  name_pattern: null # for labels in images' names, such as "{label}_{#}"
  path_pattern: null # for paths built from columns, such as "{patient}/{slide}.png"
  task: null # classification, to say that labels which look like numbers are classes
  threshold: null # for labels that are scores: class 1 from this value up
  positive: null # for several labels in a cell: the one to tell from the rest
  encoding: null # of a text file, where `causalshift check` names a wrong one
  unused: [] # for a table: columns that no model may read
  columns:
    path: null
    text: null # the text, or the first of a pair: a premise or the evidence
    pair: null # the second of a pair: a hypothesis or the claim
    vector: null # for embeddings: the array of an .npz, or the column of a Parquet file
    label: null
    domain: null
    split: null
    together: null # such as a patient: related examples stay on one side of every split
  names: {}
  sample: null # train on at most this many rows
  tests: {} # NAME: PATH, or NAME: {source, columns, names, merge, groups, in_distribution}
  deployment: null # the path of unlabelled data from where the model will be used

backbone:
  name: cnn # cnn, mlp or convnet from scratch; none for embeddings or a table; or pretrained: a timm or transformers name, a folder, a weights file
  architecture: null
  tune: false # true, or the first layer to train, such as layer3
  int8: false # a frozen image backbone in 8-bit integers: faster on a CPU, and a little less accurate
  max_tokens: 128
  text_dropout: null # a tuned text encoder's dropout rate; null keeps its own

seeds: [0, 1, 2]

enable:
  disentangle: true
  dag: true
  counterfactual: true
  environments: true
  invariant: true
  deployment: true
  ablation: true
  cam: true
  tsne: true

# Every method gets this network and this budget.
network:
  width: 128
  latents: 32
  dropout: 0.0

train:
  steps: 320
  batch_size: 64
  batches: plain
  learning_rate: 0.01
  schedule: one_cycle # the rate rises to learning_rate, and falls to 0; or constant
  head_learning_rate: null
  weight_decay: 0.0
  l2: 0.0
  average: 0.0
  augment: none
  style: 0.0 # the part of each batch that takes the style of another domain's image, as plain augmentation
  precision: auto
  groups: [domain]
  select: score # the balanced score chooses every method's checkpoint
  checks: 8

search:
  draws: 1 # fits of each method a seed: the values as written, then random ones
  ranges: {} # such as train.learning_rate: {log_uniform: [0.0001, 0.01]}
  rules: [] # reported beside train.select: swad, leave_one_out, oracle

swad:
  start_patience: 3
  stop_patience: 6
  tolerance: 1.3

# The four modules of the causal model. Each share is that stage's part of train.steps.
encoder:
  share: 0.05
  weight: 0.01
  kl: 0.1
  decoder_width: 128

disentangle:
  share: 0.05
  prior: independent # or gaussian, the paper's form, which takes the last three keys
  factors: 32
  steps: 240 # on the ELBO, after ICA; 0 is ICA alone
  weight: 0.01
  kl: 0.1
  independence: 0.1
  sparsity: 0.02

dag:
  share: 0.15
  weight: 0.1
  score: log_variance # or least_squares
  joint: true
  hidden: 4
  sparsity: 0.05
  threshold: 0.1
  dual_updates: 24
  learning_rate: 0.02
  shuffle: false # a control: attach the graph to the wrong factors

counterfactual:
  share: null # the steps that are left
  weight: 1.0
  fraction: 0.5
  style: true # on a tuned backbone with several domains, also intervene on the domain

bias:
  names: [] # overlap, subsequence, negation, first_only, second_only or COLUMN_only; mean_colour for images
  models: [logistic] # logistic, mlp, or transformers encoders
  choose: purest # or challenge
  easy_only: false
  folds: 2
  steps: null
  learning_rate: null
  seed: 0

environments:
  columns: [] # metadata columns that you suspect of being a shortcut, such as [scanner]
  other_columns: true # try the other metadata columns too
  references: 3
  seed: 0
  alpha: 0.01 # the chance that any candidate passes the test of reliance by luck
  min_gap: 10.0 # the smallest gap in accuracy that matters, in points
  kind: null # for an array: table or embeddings; null tells that from the array

# Your last word on the verdict's findings, by their names.
findings:
  keep: [] # fair evidence of the class: never repaired
  force: [] # shortcuts, whatever the evidence
  max_cost: null # the points of ordinary accuracy that a repair may cost

# Words for a finding. Texts and tables need no model for that.
names:
  model: null # for images: an image-text model, such as google/siglip-base-patch16-224
  words: [] # your own, beside the built-in ones, such as [ruler, chest drain]

invariant:
  cut: auto # what it cuts beyond what causal does: auto (a suspected shortcut), on (the likeliest cue) or off
  strength: null

# The methods to compare. Add `cut: auto` to an entry to train it with the shortcut removed.
# An entry's `network` and `train` hold only what differs from the sections above.
compare:
  erm:
    enabled: true
    objective: erm
  balanced:
    enabled: true
    objective: erm
    train: {groups: [label], batches: balanced}
  irm:
    enabled: true
    objective: irm
    options: {weight: 3.0, warmup: 0.3, rescale: false}
  groupdro:
    enabled: true
    objective: groupdro
    options: {step_size: 0.01, adjustment: 0.0}
    train: {batches: balanced}
  eiil:
    enabled: true
    objective: groupdro
    train: {groups: [eiil], batches: balanced}
  eiil_irm:
    enabled: false
    objective: irm
    train: {groups: [eiil], batches: balanced}
  eiil_mlp:
    enabled: false
    objective: groupdro
    train: {groups: [eiil_mlp], batches: balanced}
  clusters:
    enabled: false
    objective: groupdro
    train: {groups: [clusters], batches: balanced}
  importance:
    enabled: false
    objective: importance
  cvar:
    enabled: false
    objective: cvar
    options: {fraction: 0.2}
  irm_groupdro:
    enabled: false
    objective: irm
    then: {objective: groupdro, share: 0.3}
    train: {batches: balanced}
  coral:
    enabled: false
    objective: coral
  vrex:
    enabled: false
    objective: vrex
  dfr:
    enabled: true
    objective: dfr
    train: {groups: [domain, label]}
  poe:
    enabled: false
    objective: poe
    bias: mean_colour
  causal_groupdro:
    enabled: false
    objective: groupdro
    modules: [encoder, disentangle, dag, counterfactual]
    train: {batches: balanced}

plugins: [] # Python files that register objectives of your own

evaluate:
  groups: [domain, label]

report:
  cam_images: 8
  tsne_points: 600

# No stage depends on this section.
run:
  executor: local # or slurm
  workers: 0 # fits at a time on this machine; 0 is one a core, or one a GPU
  device: auto
  ranks: 1 # processes of one fit, under DDP
  slurm:
    partition: null
    account: null
    minutes: 240
    memory_gb: null
    cpus: 1
    gpus: 0
    at_once: 64
    array_size: 1000
    options: {}
