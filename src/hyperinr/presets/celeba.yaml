# Aligned CelebA faces at 64 px, with one patch a face. Set data.path to use a local copy.
project: celeba

data: {source: celeba, path: null, size: 64}

models:
  latent-1024:
    patch: 64
    latent: 1024
    width: 64
    blocks: 5
    encoder_blocks: 5
    train: {steps: 11000, batch_size: 4, learning_rate: 0.007}

lpips: {backbone: alex, weights: null}
evaluate: {images: null, lpips_images: 500}
refine: {steps: 50, images: 16}
probe: {train_images: 50000, max_features: 3072}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
