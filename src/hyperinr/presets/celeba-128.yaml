# Aligned CelebA faces at 128 px, with one patch a face. Set data.path to use a local copy.
project: celeba-128

data: {source: celeba, size: 128}

models:
  latent-1024:
    backbone: {kind: siren, width: 32, frequency: 8}
    patch: 128
    cell: 4
    latent: 1024
    width: 64
    blocks: 4
    encoder_blocks: 4
    train: {steps: 7000, batch_size: 4, learning_rate: 0.007}

lpips: {backbone: alex}
evaluate: {lpips_images: 500}
refine: {images: 16}
probe: {max_features: 3072}
fit: false
