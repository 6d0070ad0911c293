# Weights that a linear classifier can read, learned on CIFAR-10 without labels. Set data.path to use a local copy.
project: cifar10-features

data: {source: cifar10}

models:
  features:
    features: true
    backbone: {width: 681, frequency: 20}
    patch: 32
    latent: 384
    width: 128
    blocks: 1
    encoder_blocks: 0
    train: {steps: 6000, batch_size: 160, learning_rate: 0.003}

lpips: {backbone: alex}
evaluate: {lpips_images: 2000}
refine: {images: 16}
probe: {max_features: 9216, ablation_images: null}
fit: false
