# A contrastive network whose activations are added to the weights. Its probe measures that network, not the weights.
project: cifar10-features

data: {source: cifar10}

models:
  contrastive:
    layout: features
    backbone: {width: 339, frequency: 20}
    patch: 32
    latent: 384
    width: 64
    blocks: 1
    encoder_blocks: 0
    train: {steps: 1000, batch_size: 128, learning_rate: 0.003}

lpips: {backbone: alex}
refine: false
probe: {train_images: 10000, max_features: 2048}
fit: false
