# CIFAR-10, with one 32 px patch an image. Set data.path to use a local copy.
project: cifar10

data: {source: cifar10}

models:
  latent-384:
    patch: 32
    latent: 384
    width: 64
    blocks: 5
    encoder_blocks: 5
    train: {steps: 12000, learning_rate: 0.007, ssim_weight: 20}
  latent-384-2min:
    patch: 32
    latent: 384
    width: 48
    encoder_blocks: 3
    train: {minutes: 2}
  latent-384-5s:
    patch: 32
    latent: 384
    width: 16
    blocks: 2
    encoder_blocks: 0
    train: {minutes: 0.083, batch_size: 8}
  latent-1024:
    patch: 32
    latent: 1024
    width: 48
    blocks: 4
    encoder_blocks: 4
    train: {steps: 6000}

lpips: {backbone: alex}
evaluate: {lpips_images: 2000}
refine: {images: 16}
probe: {max_features: 3072}
fit: false
