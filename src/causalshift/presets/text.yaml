data:
  kind: text
  source: --data
  holdout: null
