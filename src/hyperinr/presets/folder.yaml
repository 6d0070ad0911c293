# Your own images: patches of a folder, one model that encodes and one that enlarges.
project: hyperinr

data: {source: folder, path: images, size: 32, mode: patches, patches: 32}

models:
  local-siren:
    patch: 16
    latent: 128  # for each patch
    width: 48
    train: {minutes: 5, batch_size: 16}
  super-resolution:
    task: super_resolution
    scale: 2
    dense: true
    width: 32
    blocks: 6
    train: {minutes: 5, batch_size: 16, spoiled: 0.5}

lpips: {backbone: vgg, weights: null}
evaluate: {images: 10000, lpips_images: 64}
refine: {steps: 50, images: 8, compared_images: 2}
probe: {train_images: 50000, max_features: 1024}
superres: {scales: null, images: 10000}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
