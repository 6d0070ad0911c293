# A stage depends on its file in outputs/code, which changes with the code and the settings that it uses.
vars:
  - studies: {}  # params.yaml adds to these

stages:
  source:
    desc: Copy a local folder's images for DVC to version; with --in-place, only check them
    cmd: hyperinr step source -o outputs/source
    always_changed: true
    params: [data]
    outs:
      - outputs/source/files: {persist: true}
      - outputs/source/fingerprint.txt

  code:
    desc: Check params.yaml and hash each step's code
    cmd: hyperinr step code --source outputs/source -o outputs/code
    always_changed: true
    deps: [outputs/source/fingerprint.txt]
    params: [{params.yaml: null}]
    outs:
      - outputs/code: {cache: false}

  prepare:
    desc: Pack the images into train, validation and test splits
    cmd: hyperinr step prepare --source outputs/source -o outputs/data
    deps: [outputs/code/prepare.txt, outputs/source/files]
    params: [data]
    outs: [outputs/data]

  train:
    foreach: ${models}
    do:
      desc: Train one model; an interrupted run resumes from .checkpoints
      cmd: hyperinr step train --model ${key} --data outputs/data --checkpoints .checkpoints -o outputs/models/${key}
      deps: ["outputs/code/models/${key}.txt", outputs/data]
      params: ["models.${key}"]
      outs: ["outputs/models/${key}"]

  evaluate:
    desc: Score one-pass reconstruction beside PCA and a thumbnail
    cmd: hyperinr step evaluate --data outputs/data --models outputs/models -o outputs/evaluate
    deps: [outputs/code/evaluate.txt, outputs/data, outputs/models]
    outs: [outputs/evaluate]

  refine:
    desc: Score refinement against steps and seconds
    cmd: hyperinr step refine --data outputs/data --models outputs/models -o outputs/refine
    deps: [outputs/code/refine.txt, outputs/data, outputs/models]
    outs: [outputs/refine]

  probe:
    desc: Classify from pixels, latents and generated weights
    cmd: hyperinr step probe --data outputs/data --models outputs/models -o outputs/probe
    deps: [outputs/code/probe.txt, outputs/data, outputs/models]
    outs: [outputs/probe]

  superres:
    desc: Score super-resolution against bicubic
    cmd: hyperinr step superres --data outputs/data --models outputs/models -o outputs/superres
    deps: [outputs/code/superres.txt, outputs/data, outputs/models]
    outs: [outputs/superres]

  fit:
    desc: Fit one image with each backbone and no hypernetwork
    cmd: hyperinr step fit -o outputs/fit
    deps: [outputs/code/fit.txt]
    outs: [outputs/fit]

  study:
    foreach: ${studies}
    do:
      desc: Run a further study, such as a plugin's
      cmd: hyperinr step ${key} --data outputs/data --models outputs/models -o outputs/studies/${key}
      deps: ["outputs/code/${key}.txt", outputs/data, outputs/models]
      outs: ["outputs/studies/${key}"]

  report:
    desc: Write reports/index.html and publish the results to MLflow
    cmd: >-
      hyperinr step report --data outputs/data --models outputs/models --evaluate outputs/evaluate
      --refine outputs/refine --probe outputs/probe --superres outputs/superres --fit outputs/fit
      --studies outputs/studies -o reports
    deps:
      [outputs/code/report.txt, outputs/data, outputs/models,
       outputs/evaluate, outputs/refine, outputs/probe, outputs/superres, outputs/fit, outputs/studies]
    outs: [reports]

  register:
    desc: Publish what MLflow still lacks, and register the models
    cmd: hyperinr step register --data outputs/data --models outputs/models --report reports -o outputs/register
    always_changed: true  # DVC cannot see what the store holds
    deps: [outputs/code/register.txt, outputs/data, outputs/models, reports/publication.json]
    outs: [outputs/register]

metrics:
  - reports/metrics.json

plots:
  - reports/plots/training.csv:
      {template: reports/plots/by-model.json, x: step, y: validation_psnr, title: Validation PSNR}
  - reports/plots/refinement.csv:
      {template: reports/plots/by-model.json, x: step, y: psnr, title: Refinement}
