# CIFAR-10 from a random half of its pixels. Set data.path to use a local copy.
project: cifar10-inpainting

data: {source: cifar10}

models:
  half-hidden:
    task: inpainting
    blocks: 8
    dense: true
    train: {steps: 6000}

studies:
  inpaint: {images: 2000, fitted_images: 32}

evaluate: false
refine: false
probe: false
superres: false
fit: false
