# CIFAR-10, with one 32 px patch an image. Set data.path to use a local copy.
project: cifar10

data: {source: cifar10, path: null, size: 32}

models:
  latent-384:
    patch: 32
    latent: 384
    width: 64
    blocks: 5
    encoder_blocks: 5
    train: {steps: 12000, batch_size: 16, learning_rate: 0.007, ssim_weight: 20}
  latent-384-2min:
    patch: 32
    latent: 384
    width: 48
    blocks: 3
    encoder_blocks: 3
    train: {minutes: 2, batch_size: 16}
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
    train: {steps: 6000, batch_size: 16}

lpips: {backbone: alex, weights: null}
evaluate: {images: null, lpips_images: 2000}
refine: {steps: 50, images: 16}
probe: {train_images: 50000, max_features: 3072}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
