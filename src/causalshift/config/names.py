"""The built-in methods' names."""

BASELINE, CAUSAL, INVARIANT = "erm", "causal", "invariant"
# ERM with every class weighing the same.
BALANCED = "balanced"
# ERM with the links cut that have changed in the deployment data. It is the one method that has seen those inputs.
FOR_DEPLOYMENT = "deployment_repair"
CHAIN = ("encoder", "disentangle", "dag", "counterfactual")
# The paper's ablation; its last row, with all four modules, is the chain itself.
ABLATION = {
    "ablation-I": ("encoder",),
    "ablation-II": ("encoder", "disentangle"),
    "ablation-III": ("encoder", "dag"),
    "ablation-IV": ("encoder", "disentangle", "dag"),
    "ablation-V": ("encoder", "dag", "counterfactual"),
}
RESERVED = (*CHAIN, CAUSAL, INVARIANT, FOR_DEPLOYMENT, *ABLATION)
# Marks whatever was chosen on test data.
ORACLE = "oracle"
