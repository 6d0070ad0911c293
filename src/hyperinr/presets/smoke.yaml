# A few steps of each kind of model on a few patches, to check that everything runs.
project: hyperinr

data: {source: demo, limit: 48}

models:
  local-siren:
    encoder_blocks: 1
    width: 16
    blocks: 1
    train: {steps: 16, batch_size: 8}
  global-relu:
    layout: global
    backbone: {kind: relu, depth: 2}
    latent: 32
    width: 8
    train: {start_steps: 8, steps: 8, batch_size: 8}
  super-resolution:
    task: super_resolution
    width: 16
    blocks: 1
    train: {steps: 8, batch_size: 8}

lpips: {backbone: none}
evaluate: {images: 16}
refine: {steps: 4, images: 2, compared_images: 1}
probe: {train_images: 48, max_features: 256}
superres: {images: 8}
fit: {size: 16, width: 8, steps: 4, default_fit_steps: 4}
cluster: {train: {gpus: 0}}
