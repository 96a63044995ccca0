data:
  generator: three-shortcuts
  holdout: [unseen-a, unseen-b]
