# The reference's hypernetwork on CIFAR-10, from random weights. Set data.path to use a local copy.
project: cifar10-global

data: {source: cifar10}

models:
  siren:
    layout: global
    backbone: {width: 64, depth: 2, frequency: 24}
    latent: 384
    width: 24
    head_widths: [256, 512]
    train: {init: random, steps: 12000, batch_size: 64, learning_rate: 0.002, hold: 0.33}

lpips: {backbone: alex}
evaluate: {lpips_images: 2000}
refine: {images: 32, compared_images: 16}
probe: {max_features: 3072}
fit: false
