# The `global` layout on CIFAR-10. Set data.path to use a local copy.
project: cifar10-global

data: {source: cifar10, path: null, size: 32}

models:
  siren:
    layout: global
    backbone: {kind: siren, width: 256, depth: 2, frequency: 25}
    latent: 384
    width: 32
    head_widths: [16, 768]
    train: {start_steps: 400, steps: 64, batch_size: 32, learning_rate: 0.00005, ssim_weight: 10}
  siren-wide:  # better in one pass, with far fewer weights to refine
    layout: global
    backbone: {kind: siren, width: 768, depth: 1, frequency: 75}
    latent: 384
    width: 32
    head_widths: [16, 768]
    train: {start_steps: 100, steps: 8, batch_size: 16, learning_rate: 0.00005}

lpips: {backbone: alex, weights: null}
evaluate: {images: null, lpips_images: 2000}
refine: {steps: 50, images: 200, compared_images: 16}
probe: {train_images: 50000, max_features: 3072}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
