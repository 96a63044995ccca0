data:
  kind: text
  source: --data
  holdout: null
  val_fraction: 0.05
  test_fraction: 0.1
  names:
    label: {"0": entailment, "1": neutral, "2": contradiction}
  tests:
    matched:
      source: --test
      in_distribution: true
    mismatched:
      source: --test
    hans:
      source: --test
      names:
        label: {"0": entailment, "1": non-entailment}
      merge:
        non-entailment: [neutral, contradiction]
      groups: [heuristic, label]
