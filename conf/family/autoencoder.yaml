# What the models share whose encoder learns by reconstruction, against a critic of its codes.
generator:
  kind: conv
  blocks: plain
encoder:
  trunk:
    kind: conv
    blocks: plain
    norm: layer
  width: 128
  depth: 0
  stochastic: false
critic:
  depth: 3
codes:
  weight: 1.0
perceptual:  # the reconstruction loss
  weight: 10.0
  network: pixels  # or a network of timm's
  weights: null  # a local file to use instead of the download
  layers: []
  pixels: 1.0
recipe:
  search:
    lr: {encoder: 3}
    codes: {weight: 3}
init: normal
lr:
  encoder: 5e-4
betas: [0.5, 0.9]

# `encoder.resolution`: it sees images at no more than this
sizes:
  tiny:
    latent: {size: 8}
    generator: {width: 4, max_width: 16}
    encoder:
      resolution: 32
      trunk: {width: 4, max_width: 16}
    critic: {width: 32}
    lr: {generator: 8e-3, encoder: 2e-3, critic: 4e-3}
    recipe: {resolution: 32}
  small:
    latent: {size: 24}
    generator:
      width: ${by_resolution:{32:32,64:16}}
      max_width: 128
    encoder:
      resolution: 32
      trunk: {width: 16, max_width: 128}
    critic: {width: 256}
    lr: {generator: 1e-3, critic: 1e-3}
    recipe: {resolution: 64}
  medium:
    latent: {size: 64}
    generator: {width: 64, max_width: 512}
    encoder:
      resolution: 64
      trunk: {width: 64, max_width: 512}
    critic: {width: 750}
    lr: {generator: 5e-4, critic: 5e-4}
    recipe: {resolution: 128}
  paper:
    latent: {size: 64}
    generator: {width: 64, max_width: 1024}
    encoder:
      resolution: 1024
      trunk: {width: 64, max_width: 1024}
    critic: {width: 750}
    lr: {generator: 5e-4, critic: 5e-4}
    recipe: {resolution: 64}
