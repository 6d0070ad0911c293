# The single-image study in full: about 400 TFLOP, so a job for a GPU.
# `dvc repro fit` runs it alone. The one small model is there because a report needs a model.
project: single-image

data: {source: demo}

models:
  local-siren:
    train: {steps: 300}

lpips: {backbone: none}
probe: {max_features: 1024}
fit: {size: 256, width: 256, steps: 500, learning_rate: 0.0001, cycles: 10}
cluster: {train: {gpus: 0}, analysis: {gpus: 1}}
