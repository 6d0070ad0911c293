# CIFAR-10 at a latent of 384, sized for one data-centre GPU. Set data.path to use a local copy.
project: gpu

data: {source: cifar10}

models:
  latent-384-8min:
    <<: &large {patch: 32, latent: 384, width: 128, blocks: 10, encoder_blocks: 10}
    train: {minutes: 8, batch_size: 128, learning_rate: 0.004}
  latent-384:
    <<: *large
    train: {minutes: 0.5, batch_size: 128, learning_rate: 0.005}
  latent-384-15s:
    patch: 32
    latent: 384
    width: 64
    blocks: 4
    encoder_blocks: 4
    train: {minutes: 0.25, batch_size: 128}

lpips: {backbone: alex}
evaluate: {lpips_images: 2000}
refine: {images: 200, compared_images: 16}
probe: {max_features: 3072}
fit: false
