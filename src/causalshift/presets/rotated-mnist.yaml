data:
  generator: rotated-mnist
  holdout: all
