# Your own images, or pairs of them: the shipped upscaler, fine-tuned.
project: hyperinr

data: {source: folder, path: images, size: 128, patches: 32, whole_images: 16}

models:
  upscaler:
    from: photos-sr
    train: {minutes: 2}

evaluate: false
refine: false
probe: false
superres: {images: 10000}
fit: false
