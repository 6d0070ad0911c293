# The shipped encoder. data.path is a folder with the photos of General100 and T91.
project: photos

data: {source: folder, path: images, size: 64, mode: patches, patches: 64, validation_share: 0.05, test_share: 0.05}

models:
  photos:
    patch: 16
    latent: 128  # as float16, one byte a pixel
    width: 32
    blocks: 3
    encoder_blocks: 3
    train: {steps: 10000, batch_size: 4, learning_rate: 0.007}

lpips: {backbone: vgg, weights: null}
evaluate: {images: null, lpips_images: 64}
refine: {steps: 50, images: 8}
probe: {train_images: 50000, max_features: 1024}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
