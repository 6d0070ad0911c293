# Your own images: patches of a folder, one model that encodes and one that enlarges.
project: hyperinr

data: {source: folder, path: images, patches: 32}

models:
  local-siren:
    latent: 128  # for each patch
    width: 48
    train: {minutes: 5}
  super-resolution:
    task: super_resolution
    dense: true
    blocks: 6
    train: {minutes: 5, spoiled: 0.5}

evaluate: {images: 10000}
probe: {max_features: 1024}
superres: {images: 10000}
fit: false
