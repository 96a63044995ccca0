# Stages read params.yaml themselves: no value is pasted into a command.
# A stage that is switched off still runs and writes a marker, so nothing after it goes stale.
stages:
  validate:
    desc: Check params.yaml, and hash the code and the data that each stage reads.
    cmd: python stages/validate.py
    always_changed: true
    outs:
      - artifacts/fingerprints

  prepare:
    desc: Check, split and pack the data. No other stage reads your files.
    cmd: python stages/prepare.py
    deps:
      - stages/prepare.py
      - artifacts/fingerprints/prepare
    params: [data]
    outs:
      - artifacts/prepared

  embed:
    desc: Run a frozen backbone once for all fits, or store the one that they tune.
    cmd: python stages/embed.py
    deps:
      - stages/embed.py
      - artifacts/fingerprints/embed
      - artifacts/prepared/pixels
      - artifacts/prepared/texts
    params: [backbone]
    outs:
      - artifacts/features

  bias:
    desc: Capture the named biases, with their easy and challenge sets and each bias model's opinions.
    cmd: python stages/bias.py
    deps:
      - stages/bias.py
      - artifacts/fingerprints/bias
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/prepared/texts
      - artifacts/features
    outs:
      - artifacts/bias

  environments:
    desc: Look for shortcuts, infer environments and fix the weights of the score.
    cmd: python stages/environments.py
    deps:
      - stages/environments.py
      - artifacts/fingerprints/environments
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/bias
    params: [seeds, backbone, network, train, environments, findings, names]
    outs:
      - artifacts/environments

  encoder:
    desc: M1, the latent embedding with its decoder and ELBO.
    cmd: python stages/encoder.py
    deps:
      - stages/encoder.py
      - artifacts/fingerprints/encoder
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
    params: [seeds, backbone, network, train, encoder]
    outs:
      - models/encoder

  disentangle:
    desc: M2, variational disentangling.
    cmd: python stages/disentangle.py
    deps:
      - stages/disentangle.py
      - artifacts/fingerprints/disentangle
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/encoder
    params: [seeds, backbone, network, train, encoder, disentangle, enable.disentangle]
    outs:
      - models/disentangle

  dag:
    desc: NOTEARS over the factors and the label, with the domain and the findings.
    cmd: python stages/dag.py
    deps:
      - stages/dag.py
      - artifacts/fingerprints/dag
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/disentangle
    params: [seeds, backbone, network, train, encoder, disentangle, dag, enable.disentangle, enable.dag]
    outs:
      - models/dag

  counterfactual:
    desc: M_CR, the counterfactual contrast.
    cmd: python stages/counterfactual.py
    deps:
      - stages/counterfactual.py
      - artifacts/fingerprints/counterfactual
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/dag
    params: [seeds, backbone, network, train, encoder, disentangle, dag, counterfactual, enable.disentangle, enable.dag, enable.counterfactual]
    outs:
      - models/counterfactual

  causal:
    desc: The chain's model, after any steps that skipped stages left over.
    cmd: python stages/causal.py
    deps:
      - stages/causal.py
      - artifacts/fingerprints/causal
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/counterfactual
    params: [seeds, backbone, network, train, encoder, disentangle, dag, counterfactual, enable.disentangle, enable.dag, enable.counterfactual]
    outs:
      - models/causal

  invariant:
    desc: The causal model with a suspected shortcut cut too, or the cut that you ask for.
    cmd: python stages/invariant.py
    deps:
      - stages/invariant.py
      - artifacts/fingerprints/invariant
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/causal
    params: [seeds, backbone, network, train, encoder, disentangle, dag, counterfactual, enable.disentangle, enable.dag, enable.counterfactual, environments, invariant, enable.invariant]
    outs:
      - models/invariant

  compare:
    desc: The enabled entries under compare.
    cmd: python stages/compare.py
    deps:
      - stages/compare.py
      - artifacts/fingerprints/compare
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/bias
      - artifacts/environments
    params: [seeds, backbone, network, train, compare]
    outs:
      - models/compare

  choice:
    desc: Say which method ships, from validation data alone.
    cmd: python stages/choice.py
    deps:
      - stages/choice.py
      - artifacts/fingerprints/choice
      - artifacts/prepared/source
      - artifacts/environments
      - models/causal
      - models/invariant
      - models/compare
    params: [seeds, invariant]
    outs:
      - artifacts/choice.txt

  deployment:
    desc: Check any unlabelled deployment data, and train a model for it. No other fit sees those inputs.
    cmd: python stages/deployment.py
    deps:
      - stages/deployment.py
      - artifacts/fingerprints/deployment
      - artifacts/prepared/source
      - artifacts/prepared/deployment
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/causal
      - models/invariant
      - models/compare
    params: [seeds, backbone, network, train]
    outs:
      - artifacts/deployment
      - models/deployment_repair

  ablation:
    desc: The paper's rows I to V.
    cmd: python stages/ablation.py
    deps:
      - stages/ablation.py
      - artifacts/fingerprints/ablation
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/encoder
      - models/disentangle
      - models/dag
    params: [seeds, backbone, network, train, encoder, disentangle, dag, counterfactual, enable.disentangle, enable.dag, enable.counterfactual, enable.ablation]
    outs:
      - models/ablation

  evaluate:
    desc: Score every model, and reach the verdict. The first stage to see test labels.
    cmd: python stages/evaluate.py
    deps:
      - stages/evaluate.py
      - artifacts/fingerprints/evaluate
      - artifacts/prepared
      - artifacts/features
      - artifacts/environments
      - models/causal
      - models/invariant
      - models/compare
      - models/ablation
      - artifacts/deployment
      - models/deployment_repair
    params: [seeds, data.source, data.generator, invariant, evaluate]
    outs:
      - reports/results.csv
      - reports/groups.csv
      - reports/evaluation.json
      - reports/verdict.json
      - reports/summary.txt
      - reports/predictions
      - reports/tables
      - reports/plots
    metrics:
      - reports/metrics.json:
          cache: false

  graph:
    desc: The causal graphs, and what their latents mean.
    cmd: python stages/graph.py
    deps:
      - stages/graph.py
      - artifacts/fingerprints/graph
      - artifacts/prepared/source
      - artifacts/prepared/pixels
      - artifacts/features
      - artifacts/environments
      - models/causal
      - models/invariant
    params: [enable.invariant, report]
    outs:
      - reports/graphs

  cam:
    desc: Where each model looks.
    cmd: python stages/cam.py
    deps:
      - stages/cam.py
      - artifacts/fingerprints/cam
      - artifacts/prepared
      - artifacts/features
      - models/causal
      - models/invariant
      - models/compare
    params: [enable.cam, enable.invariant, report]
    outs:
      - reports/cam

  tsne:
    desc: The models' features in two dimensions.
    cmd: python stages/tsne.py
    deps:
      - stages/tsne.py
      - artifacts/fingerprints/tsne
      - artifacts/prepared
      - artifacts/features
      - models/causal
      - models/invariant
      - models/compare
    params: [enable.tsne, enable.invariant, report]
    outs:
      - reports/tsne

  report:
    desc: The charts and the page.
    cmd: python stages/report.py
    deps:
      - stages/report.py
      - artifacts/fingerprints/report
      - artifacts/prepared
      - artifacts/bias
      - artifacts/environments
      - artifacts/deployment
      - models/invariant
      - reports/results.csv
      - reports/groups.csv
      - reports/evaluation.json
      - reports/verdict.json
      - reports/predictions
      - reports/plots
      - reports/graphs
      - reports/cam
      - reports/tsne
    params: [report]
    outs:
      - reports/figures
      - reports/index.html

artifacts:
  causal:
    path: models/causal
    type: model
    desc: The causal chain's model, for each held-out domain and seed.
  invariant:
    path: models/invariant
    type: model
    desc: The causal model under the cut that the section invariant asks for.
  compare:
    path: models/compare
    type: model
    desc: The methods it is compared with.

plots:
  - Held-out accuracy:
      template: bar_horizontal
      x: accuracy
      y:
        reports/plots/comparison.csv: method
  - Held-out worst group:
      template: bar_horizontal
      x: worst_group
      y:
        reports/plots/comparison.csv: method
  - Validation curves of the chosen method and ERM:
      x: step
      y:
        reports/plots/chosen.csv: [accuracy, worst_group]
        reports/plots/baseline.csv: [accuracy, worst_group]
