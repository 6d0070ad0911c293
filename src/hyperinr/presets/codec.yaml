# A codec for a folder's kind of image, which starts from the shipped one. data.path is the folder.
project: codec

data: {source: folder, path: images, size: 128, patches: 32}

models:
  tuned:
    from: photos-codec
    train: {minutes: 10, batch_size: 4}

studies:
  compress: {}

evaluate: false
refine: false
probe: false
superres: false
fit: false
