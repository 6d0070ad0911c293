# A codec for a folder's kind of image; `from` in place of `task` fine-tunes one. data.path is the folder.
project: codec

data: {source: folder, path: images, size: 128, patches: 32}

models:
  codec:
    task: compression
    train: {minutes: 10, batch_size: 4, learning_rate: 0.003}

studies:
  compress: {}

evaluate: false
refine: false
probe: false
superres: false
fit: false
