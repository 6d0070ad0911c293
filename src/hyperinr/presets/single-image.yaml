# The single-image study in full: about 400 TFLOP, so a job for a GPU.
# `dvc repro fit` runs it alone. The one small model is there because a report needs a model.
project: single-image

data: {source: demo, size: 32}

models:
  local-siren:
    train: {steps: 300}

lpips: {backbone: none}
evaluate: {images: null}
refine: {steps: 50, images: 8}
probe: {train_images: 50000, max_features: 1024}
superres: {scales: null, images: null}
fit: {size: 256, width: 256, steps: 500, learning_rate: 0.0001, omega: 30, cycles: 10, seed: 0}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 0}, analysis: {gpus: 1}}
