# The default run: patches of the photos in scikit-image and scikit-learn, in a few minutes on two cores.
project: hyperinr

data: {source: demo, size: 32}

models:
  local-siren:
    layout: local
    backbone: {kind: siren, width: 16, depth: 1, frequency: 5}
    patch: 16
    latent: 96  # for each patch, so 384 an image
    width: 32
    train: {steps: 800, batch_size: 16, learning_rate: 0.01}
  local-fourier:
    backbone: {kind: fourier, frequency: 3}
    train: {steps: 300}
  local-relu:
    backbone: {kind: relu, depth: 2}
    train: {steps: 300}
  local-ffsiren:
    backbone: {kind: ffsiren, frequency: 3}
    train: {steps: 300}
  global-siren:
    layout: global
    backbone: {kind: siren, width: 32, depth: 2, frequency: 15}
    latent: 384
    width: 16
    train: {steps: 200, learning_rate: 0.001}
  super-resolution:
    task: super_resolution
    scale: 2
    dense: true
    train: {steps: 800}

lpips: {backbone: vgg, weights: null}
evaluate: {images: null, lpips_images: 64}
refine: {steps: 50, images: 8, compared_images: 2}
probe: {train_images: 2000, max_features: 1024}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
