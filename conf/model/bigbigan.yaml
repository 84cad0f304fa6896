# CR-BigBiGAN: three scores, a stochastic encoder, consistency, self-attention (Donahue and Simonyan 2019).
defaults:
  - bigan
  - _self_

name: bigbigan
kind: bigbigan
generator:
  spectral: true
discriminator:
  spectral: true
joint:
  unary: true
encoder:
  trunk:
    blocks: plain
    norm: layer
    spectral: false
  depth: 0
  stochastic: true
loss: hinge
d_steps: 1
betas: [0.0, 0.99]
cr:  # beside DiffAugment it is this weak, since the paper's strength stalls the discriminator
  weight: 1.0
  flip: false
  shift: 0.06
ema:
  decay: 0.999
recipe:
  flip: false

sizes:
  tiny:
    latent: {size: 16}
    generator: {blocks: plain, width: 4, max_width: 16, attention: 16, split: false, embedding: 0}
    discriminator: {blocks: plain, width: 4, max_width: 16, attention: 8}
    joint: {width: 16, depth: 2}
    encoder:
      trunk: {width: 4, max_width: 16}
      width: 16
    init: normal
    lr: {generator: 8e-3, encoder: 1e-3, discriminator: 2e-3}
    attached: [cr, ema]
    cr: {weight: 10.0, flip: true, shift: 0.125}
    recipe: {batch_size: 8, steps: 20}
  small:
    latent: {size: 48}
    generator:
      blocks: plain
      width: ${by_resolution:{32:32,64:24}}
      max_width: 128
      spectral: false
      attention: 16
      split: false
      embedding: 0
    discriminator:
      blocks: plain
      width: ${by_resolution:{32:32,64:24}}
      max_width: 128
      attention: 8
    joint: {width: 128, depth: 2}
    encoder:
      trunk: {width: 16, max_width: 128}
      width: 128
    init: normal
    lr: {generator: 1e-3, encoder: 5e-4, discriminator: 5e-4}
    attached: [cr, diffaug, ema]
    recipe: {batch_size: 16, steps: null}
  medium:
    latent: {size: 120}
    generator:
      blocks: residual
      width: 48
      max_width: 512
      attention: ${by_resolution:{32:16,64:32}}
      split: true
      embedding: 128
    discriminator:
      blocks: residual
      width: 48
      max_width: 512
      attention: ${by_resolution:{32:8,64:32}}
    joint: {width: 512, depth: 3}
    encoder:
      trunk: {width: 64, max_width: 512}
      width: 512
    init: orthogonal
    lr: {generator: 1e-4, encoder: 4e-4, discriminator: 4e-4}
    attached: [cr, diffaug, ema]
    recipe: {batch_size: 32, steps: null}
  paper:
    latent: {size: 120}
    generator:
      blocks: residual
      width: 96
      max_width: null
      attention: ${by_resolution:{32:16,64:32,128:64}}
      split: true
      embedding: 128
    discriminator:
      blocks: residual
      width: 96
      max_width: null
      attention: ${by_resolution:{32:8,64:32,128:64}}
    joint: {width: 2048, depth: 8}
    encoder:
      trunk: {blocks: residual, width: 96, max_width: null, norm: null, spectral: true}
      width: 4096
      depth: 4
    init: orthogonal
    d_steps: 2
    lr: {generator: 5e-5, encoder: 5e-4, discriminator: 2e-4}
    betas: [0.0, 0.999]
    attached: [cr, ema]
    cr: {weight: 10.0, flip: true, shift: 0.125}
    ema: {decay: 0.9999}
    recipe: {batch_size: 2048, steps: 500000}
