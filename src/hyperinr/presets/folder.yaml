# Your own images: patches of a folder, one model that encodes and one that enlarges.
project: hyperinr

data: {source: folder, path: images, size: 64, mode: patches, patches: 16}

models:
  local-siren:
    latent: 128
    train: {minutes: 5, batch_size: 16, crop: 32}
  super-resolution:
    task: super_resolution
    scale: 2
    blocks: 5
    train: {minutes: 5, batch_size: 16, crop: 32}

lpips: {backbone: vgg, weights: null}
evaluate: {images: null, lpips_images: 64}
refine: {steps: 50, images: 8}
probe: {train_images: 50000, max_features: 1024}
superres: {scales: null, images: null}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
