# The default run: patches of the photos in scikit-image and scikit-learn, in a few minutes on two cores.
project: hyperinr

data: {source: demo}

# The reconstruction models have one budget and one latent size, so that they compare.
models:
  local-siren:
    train: {steps: 400}
  local-fourier:
    backbone: {kind: fourier, frequency: 3}
    train: {steps: 400}
  local-relu:
    backbone: {kind: relu, depth: 2}
    train: {steps: 400}
  local-ffsiren:
    backbone: {kind: ffsiren, frequency: 3}
    train: {steps: 400}
  global-siren:
    layout: global
    backbone: {kind: siren, width: 32, depth: 2, frequency: 15}
    latent: 384
    width: 16
    train: {steps: 400, learning_rate: 0.001}
  super-resolution:
    task: super_resolution
    dense: true
    train: {steps: 800}

probe: {train_images: 2000, max_features: 1024}
