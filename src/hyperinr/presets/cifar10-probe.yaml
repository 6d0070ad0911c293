# Weights that a linear classifier can read, from reconstruction alone. Set data.path to use a local copy.
project: cifar10-probe

data: {source: cifar10}

models:
  wide:
    backbone: {width: 96}
    patch: 32
    cell: 4
    latent: 384
    width: 192
    blocks: 4
    encoder_blocks: 0
    train: {steps: 5000, batch_size: 32, learning_rate: 0.004}

lpips: {backbone: alex}
refine: false
probe: {max_features: 4700}  # pools the weights over 4x4 cells
fit: false
