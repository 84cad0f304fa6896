# A generator and an encoder against a discriminator of (image, latent) pairs (Donahue et al. 2017).
defaults:
  - /family/conv_gan@_here_
  - _self_

# size=paper is the motorbike recipe: 128 px, a gradient penalty, a moving average and flips.
name: bigan
kind: bigan
generator:
  kind: conv
  blocks: plain
  spectral: false
  attention: null
discriminator:
  kind: conv
  blocks: plain
  spectral: true
  attention: null
  norm: null
joint:  # the discriminator's towers for the latent and for the pair
  depth: 2
  unary: false
  projection: true
encoder:
  trunk:
    kind: conv
    blocks: plain
    norm: layer
  depth: 0
  stochastic: true
init: normal
loss: hinge
betas: [0.0, 0.99]
recipe:
  flip: false
  search:
    lr: {encoder: 3}

# `encoder.resolution`: it sees images at no more than this
sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 4, max_width: 16}
    discriminator: {width: 4, max_width: 16}
    joint: {width: 16}
    encoder:
      resolution: 32
      trunk: {width: 4, max_width: 16}
      width: 16
    lr: {generator: 8e-3, encoder: 1e-3, discriminator: 2e-3}
    attached: [ema]
    recipe: {batch_size: 8, steps: 20}
  small:
    latent: {size: 48}
    generator:
      width: ${by_resolution:{32:32,64:24}}
      max_width: 128
    discriminator:
      width: ${by_resolution:{32:32,64:24}}
      max_width: 128
    joint: {width: 128}
    encoder:
      resolution: 32
      trunk: {width: 16, max_width: 128}
      width: 128
    lr: {generator: 1e-3, encoder: 5e-4, discriminator: 5e-4}
    attached: [diffaug, ema]
    recipe: {batch_size: 16, steps: null}
  medium:
    latent: {size: 64}
    generator: {width: 64, max_width: 512}
    discriminator: {width: 64, max_width: 512}
    joint: {width: 512}
    encoder:
      resolution: 64
      trunk: {width: 64, max_width: 512}
      width: 512
    lr: {generator: 2e-4, encoder: 2e-4, discriminator: 2e-4}
    attached: [diffaug, ema]
    recipe: {batch_size: 32, steps: null}
  paper:
    latent: {size: 64}
    generator: {width: 64, max_width: 1024}
    discriminator: {width: 64, max_width: 1024, spectral: false}
    joint: {width: 1024, projection: false}
    encoder:
      resolution: 1024
      trunk: {width: 64, max_width: 1024}
      width: 1024
      stochastic: false
    loss: nonsaturating
    lr: {generator: 1e-4, encoder: 1e-4, discriminator: 1e-4}
    betas: [0.0, 0.9]
    attached: [gp, ema]
    recipe: {batch_size: 32, steps: 200000, flip: true}
