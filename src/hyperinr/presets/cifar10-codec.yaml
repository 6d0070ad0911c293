# The shipped codec, fine-tuned on CIFAR-10. Set data.path to use a local copy.
project: cifar10-codec

data: {source: cifar10}

models:
  tuned:
    from: photos-codec
    train: {steps: 600, batch_size: 32, learning_rate: 0.001, turns: false}

studies:
  compress: {images: 100, qualities: [5, 25, 45, 65]}

evaluate: false
refine: false
probe: false
superres: false
fit: false
