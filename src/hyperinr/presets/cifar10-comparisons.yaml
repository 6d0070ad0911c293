# Short runs on CIFAR-10 that change one thing each. Set data.path to use a local copy.
project: cifar10-comparisons

data: {source: cifar10}

models:
  backbones:  # of one size, at one budget
    <<: &global {layout: global, latent: 384, width: 24, head_widths: [64, 384]}
    backbone:
      - {kind: siren, width: 64, depth: 2, frequency: 24}
      - {kind: fourier, width: 38, depth: 2, frequency: 10}
      - {kind: relu, width: 64, depth: 2}
    train: {init: random, steps: 600, batch_size: 32, points: 384, learning_rate: 0.002, hold: 0.33, seed: [0, 1, 2]}
  # Three hypernetworks from random weights, at one latent size and training time.
  global:
    <<: *global
    backbone: &siren {width: 64, depth: 2, frequency: 24}
    train: {init: random, minutes: 1, batch_size: 32, points: 384, learning_rate: 0.002, hold: 0.33}
  transformer:
    layout: transformer
    latent: 384
    backbone: *siren
    train: {minutes: 1, batch_size: 32, points: 384, learning_rate: 0.002, hold: 0.33}
  local:
    patch: 32
    latent: 384
    train: {init: random, minutes: 1, batch_size: 32, learning_rate: 0.002, hold: 0.33}
  latent-1600:
    patch: 32
    latent: 1600
    width: 48
    train: {steps: 3000}

lpips: {backbone: none}
refine: false
probe: false
fit: false
