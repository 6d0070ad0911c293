# The `global` layout on aligned CelebA faces. `siren` has under 50,000 weights, `fourier` and `relu` 75,000.
project: celeba-global

data: {source: celeba, size: 64}

models:
  siren:
    <<: &hypernetwork
      layout: global
      latent: 1024
      width: 24
      head_widths: [16, 512]
      train: {start_steps: 800, steps: 1000, batch_size: 32, learning_rate: 0.0003}
    backbone: {kind: siren, width: 156, depth: 3, frequency: 100}
  fourier:
    <<: *hypernetwork
    backbone: {kind: fourier, width: 156, depth: 2, frequency: 18}
  relu:
    <<: *hypernetwork
    backbone: {kind: relu, width: 192, depth: 3}
  siren-wide:  # far better in one pass, with few weights to refine
    layout: global
    backbone: {kind: siren, width: 1280, frequency: 100}
    latent: 1024
    width: 48
    head_widths: [16, 2048]
    train: {steps: 8, learning_rate: 0.00002}

lpips: {backbone: alex}
evaluate: {lpips_images: 500}
refine: {images: 200, compared_images: 16}
probe: {max_features: 3072}
fit: false
