# The `global` layout on aligned CelebA faces, with backbones of under 50,000 weights.
project: celeba-global

data: {source: celeba, path: null, size: 64}

models:
  siren:
    <<: &hypernetwork
      layout: global
      latent: 1024
      width: 24
      head_widths: [16, 512]
      train: {steps: 400, batch_size: 4, learning_rate: 0.0002}
    backbone: {kind: siren, width: 156, depth: 3, frequency: 45}
  fourier:
    <<: *hypernetwork
    backbone: {kind: fourier, width: 126, depth: 2, frequency: 25}
    train: &shorter {steps: 300, batch_size: 4, learning_rate: 0.0002}
  relu:
    <<: *hypernetwork
    backbone: {kind: relu, width: 156, depth: 3}
    train: *shorter

lpips: {backbone: alex, weights: null}
evaluate: {images: null, lpips_images: 500}
refine: {steps: 50, images: 200, compared_images: 16}
probe: {train_images: 50000, max_features: 3072}
superres: {scales: null, images: null}
fit: {size: 48, width: 48, steps: 200}
report: {title: null}
tracking: {uri: null}
cluster: {image: "hyperinr:latest", train: {gpus: 1}}
