# The shipped encoder. data.path is a folder with the photos of General100 and T91.
project: photos

data: {source: folder, path: images, size: 64, patches: 64, validation_share: 0.05, test_share: 0.05}

models:
  photos:
    latent: 128  # as float16, one byte a pixel
    encoder_blocks: 3
    train: {steps: 10000, batch_size: 4, learning_rate: 0.007}

probe: {max_features: 1024}
fit: false
