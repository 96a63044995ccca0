data:
  kind: text
  source: --data
  holdout: null
  val_fraction: 0.05
  test_fraction: 0.1
  columns:
    together: claim
