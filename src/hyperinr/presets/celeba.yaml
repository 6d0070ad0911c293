# Aligned CelebA faces at 64 px, with one patch a face. Set data.path to use a local copy.
project: celeba

data: {source: celeba, size: 64}

models:
  latent-1024:
    patch: 64
    latent: 1024
    width: 64
    blocks: 5
    encoder_blocks: 5
    train: {steps: 11000, batch_size: 4, learning_rate: 0.007}

lpips: {backbone: alex}
evaluate: {lpips_images: 500}
refine: {images: 16}
probe: {max_features: 3072}
fit: false
