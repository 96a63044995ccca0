"""The names of the built-in methods, and the words that results use for them."""

CHAIN = ("encoder", "disentangle", "dag", "counterfactual")
# The paper's ablation; its last row, with all four modules, is the chain itself.
ABLATION = {
    "ablation-I": ("encoder",),
    "ablation-II": ("encoder", "disentangle"),
    "ablation-III": ("encoder", "dag"),
    "ablation-IV": ("encoder", "disentangle", "dag"),
    "ablation-V": ("encoder", "dag", "counterfactual"),
}
RESERVED = (*CHAIN, "causal", "invariant", *ABLATION)
ORACLE = "oracle"
BASELINE = "erm"
