# Super-resolution of aligned CelebA faces, trained from 64 to 128 px. Set data.path to use a local copy.
project: faces-sr

data: {source: celeba, size: 128}

models:
  faces:
    <<: &upscaler {task: super_resolution, dense: true}
    blocks: 11
    train: {steps: 14000, batch_size: 2, learning_rate: 0.005, error_floor: 0.00001}
  faces-sharp:  # trained on VGG's LPIPS
    <<: *upscaler
    blocks: 6
    train: {steps: 3000, batch_size: 3, crop: 64, learning_rate: 0.005, lpips_weight: 10, lpips_share: 0.2}
  faces-alex:  # trained on the LPIPS that scores it
    <<: *upscaler
    blocks: 8
    train:
      steps: 3000
      batch_size: 4
      crop: 64
      learning_rate: 0.005
      loss: {log_mse: &error {floor: 0.00001}, lpips: {backbone: alex, weight: 60, share: 0.6}}
  global:
    task: super_resolution
    layout: global
    backbone: {width: 64, depth: 2, frequency: 100}
    latent: 1024
    width: 16
    head_widths: [64, 384]
    train: {steps: 1000, batch_size: 16, points: 2048, learning_rate: 0.002, hold: 0.33, loss: {log_mse: *error}}

lpips: {backbone: alex}
superres: {scales: [2], images: 500, lpips_images: 500, real_file_images: 0}
probe: {max_features: 3072}
fit: false
