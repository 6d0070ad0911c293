# Super-resolution of aligned CelebA faces, trained from 64 to 128 px. Set data.path to use a local copy.
project: faces-sr

data: {source: celeba, size: 128}

models:
  faces:
    <<: &upscaler {task: super_resolution, dense: true, blocks: 11}
    train: {steps: 14000, batch_size: 2, learning_rate: 0.005, error_floor: 0.00001}
  faces-sharp:
    <<: *upscaler
    blocks: 6
    train: {steps: 3000, batch_size: 3, crop: 64, learning_rate: 0.005, lpips_weight: 10, lpips_share: 0.2}
  siren:
    <<: &brief
      <<: *upscaler
      blocks: 3
      train: {steps: 500, batch_size: 1, error_floor: 0.00001}
  fourier: {<<: *brief, backbone: {kind: fourier, frequency: 3}}
  relu: {<<: *brief, backbone: {kind: relu, depth: 2}}
  ffsiren: {<<: *brief, backbone: {kind: ffsiren, frequency: 3}}
  global:
    task: super_resolution
    layout: global
    backbone: {kind: siren, width: 32, depth: 2, frequency: 100}
    latent: 1024
    width: 16
    train: {steps: 200, batch_size: 4, learning_rate: 0.001}

lpips: {backbone: alex}
evaluate: {lpips_images: 500}
probe: {max_features: 3072}
superres: {scales: [2], lpips_images: 500, real_file_images: 0}
fit: false
