# The `global` layout on CIFAR-10. Set data.path to use a local copy.
project: cifar10-global

data: {source: cifar10}

models:
  siren:
    layout: global
    backbone: {kind: siren, width: 256, depth: 2, frequency: 25}
    latent: 384
    head_widths: [16, 768]
    train: {start_steps: 400, steps: 64, batch_size: 32, learning_rate: 0.00005, ssim_weight: 10}
  siren-wide:  # better in one pass, with far fewer weights to refine
    layout: global
    backbone: {kind: siren, width: 768, frequency: 75}
    latent: 384
    head_widths: [16, 768]
    train: {steps: 8, learning_rate: 0.00005}

lpips: {backbone: alex}
evaluate: {lpips_images: 2000}
refine: {images: 200, compared_images: 16}
probe: {max_features: 3072}
fit: false
