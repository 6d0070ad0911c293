# Upscalers for photos. data.path is a folder with the photos of General100 and T91.
project: photos-sr

data: {source: folder, path: images, size: 128, patches: 96, validation_share: 0.06, test_share: 0.01}

models:
  cpu-trained:  # about 70 minutes of one core
    <<: &upscaler {task: super_resolution, lowest_scale: 2, scale: 4, dense: true, blocks: 10}
    width: 40
    blocks: 7
    train: {steps: 22000, batch_size: 12, learning_rate: 0.004, turns: true}
  # The shipped models, whose budgets are for a GPU.
  photos-sr:  # safe on real files
    <<: *upscaler
    train: {minutes: 6.3, batch_size: 48, learning_rate: 0.003, turns: true, spoiled: 0.5}
  photos-clean:  # for images that were shrunk with bicubic and saved without loss
    <<: *upscaler
    train: {minutes: 6.3, batch_size: 64, learning_rate: 0.003, turns: true}

probe: {max_features: 1024}
fit: false
