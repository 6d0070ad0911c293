# The reference's single-image study: 65 TFLOP for each network. `dvc repro fit` runs it alone.
project: single-image

data: {source: demo}

models:
  local-siren:  # a report needs a model
    train: {steps: 300}

lpips: {backbone: none}
probe: {max_features: 1024}
fit:
  size: 256
  width: 256
  steps: 500
  learning_rate: 0.0001
  # The best of 30, 60 and 120, and of 10, 20 and 40, on the fitted pixels of two other images.
  omega: 120
  cycles: 40
cluster: {train: {gpus: 0}, analysis: {gpus: 1}}
