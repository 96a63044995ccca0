"""The built-in methods' names."""

BASELINE, CAUSAL, INVARIANT = "erm", "causal", "invariant"
# ERM with every class weighing the same.
BALANCED = "balanced"
CHAIN = ("encoder", "disentangle", "dag", "counterfactual")
# The paper's ablation; its last row, with all four modules, is the chain itself.
ABLATION = {
    "ablation-I": ("encoder",),
    "ablation-II": ("encoder", "disentangle"),
    "ablation-III": ("encoder", "dag"),
    "ablation-IV": ("encoder", "disentangle", "dag"),
    "ablation-V": ("encoder", "dag", "counterfactual"),
}
RESERVED = (*CHAIN, CAUSAL, INVARIANT, *ABLATION)
# Marks whatever was chosen on test data.
ORACLE = "oracle"
