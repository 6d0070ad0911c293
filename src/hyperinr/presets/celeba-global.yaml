# The reference's hypernetwork on aligned CelebA faces, from random weights. Each backbone has about 26,000 weights.
project: celeba-global

data: {source: celeba, size: 64}

models:
  siren:
    <<: &hypernetwork
      layout: global
      latent: 1024
      width: 16
      head_widths: [64, 384]
      train: {init: random, steps: 3000, batch_size: 64, points: 640, learning_rate: 0.003, hold: 0.33}
    backbone: {kind: siren, width: 112, depth: 3, frequency: 40}
  fourier:
    <<: *hypernetwork
    backbone: {kind: fourier, width: 80, depth: 3, frequency: 18}
  relu:
    <<: *hypernetwork
    backbone: {kind: relu, width: 72, depth: 6}

lpips: {backbone: alex}
evaluate: {lpips_images: 500}
refine: {images: 32, compared_images: 6}
probe: {max_features: 3072}
fit: false
