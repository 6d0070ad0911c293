# CIFAR-10 at a latent of 384, sized for one data-centre GPU. Set data.path to use a local copy.
project: gpu

data: {source: cifar10, path: null, size: 32}

models:
  latent-384:
    patch: 32
    latent: 384
    width: 128
    blocks: 10
    encoder_blocks: 10
    train: {minutes: 0.5, batch_size: 128, learning_rate: 0.005}
  latent-384-15s:
    patch: 32
    latent: 384
    width: 64
    blocks: 4
    encoder_blocks: 4
    train: {minutes: 0.25, batch_size: 128}

lpips: {backbone: alex, weights: null}
evaluate: {images: null, lpips_images: 2000}
refine: {steps: 50, images: 200, compared_images: 16}
probe: {train_images: 50000, max_features: 3072}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
