# Weights that a linear classifier can read, learned on CIFAR-10 without labels. Set data.path to use a local copy.
project: cifar10-features

data: {source: cifar10, path: null, size: 32}

models:
  features:
    features: true
    backbone: {width: 681, frequency: 20}
    patch: 32
    latent: 384
    cell: 8
    width: 128
    blocks: 1
    encoder_blocks: 0
    train: {steps: 6000, batch_size: 160, learning_rate: 0.003}

lpips: {backbone: alex, weights: null}
evaluate: {images: null, lpips_images: 2000}
refine: {steps: 50, images: 16}
probe: {train_images: 50000, max_features: 9216, ablation_images: null}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
