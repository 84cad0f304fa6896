# A variational autoencoder against Projected GAN's discriminator: the best in a short run (after Larsen et al. 2016).
defaults:
  - projected
  - _self_

name: vaegan
kind: vaegan
generator:
  kind: conv
  original: null
  blocks: plain
  spectral: false
discriminator:
  network: resnet18.a1_in1k
  norm: null
encoder:
  trunk:
    kind: conv
    blocks: plain
    norm: layer
  width: 128
  depth: 0
  stochastic: true
likeness:  # of reconstructions to their photos, in the discriminator's frozen features
  weight: 6.0
  pixels: 0.67
kl:
  weight: 0.01
recipe:
  search:
    likeness: {weight: 3}
    kl: {weight: 3}
lr_decay: 0.5
shared_pass: true
diffaug:
  color: 0.3
  translation: 0.5
  cutout: 0.0

# `encoder.resolution`: it sees images at no more than this
sizes:
  tiny:
    base_resolution: null
    latent: {size: 8}
    generator: {width: 4, max_width: 16}
    discriminator: {network: pixels, depth: 3, levels: 2, side: 32, max_width: 16, pixels: 8}
    encoder:
      resolution: 32
      trunk: {width: 4, max_width: 16}
    lr: {generator: 8e-3, encoder: 2e-3, discriminator: 4e-3}
  small:
    base_resolution: 64
    latent: {size: 24}
    generator:
      width: ${by_resolution:{32:48,64:24,128:12,256:8}}
      max_width: 128
    discriminator: {depth: 3, levels: 2, side: 64, max_width: 64, pixels: 16}
    encoder:
      resolution: 32
      trunk: {width: 16, max_width: 64}
    lr: {generator: 3e-3, encoder: 2e-3, discriminator: 5e-3}
  medium:
    base_resolution: 128
    latent: {size: 64}
    generator: {width: 48, max_width: 512}
    discriminator: {depth: 4, levels: 3, side: 128, max_width: 256, pixels: 32}
    encoder:
      resolution: 64
      trunk: {width: 32, max_width: 256}
    lr: {generator: 1e-3, encoder: 5e-4, discriminator: 2e-3}
  paper:
    base_resolution: null
    latent: {size: 128}
    generator: {width: 64, max_width: 1024, original: null}
    discriminator: {depth: 5, levels: 4, side: 224, max_width: 512, pixels: 32}
    encoder:
      resolution: 128
      trunk: {width: 64, max_width: 512}
    lr: {generator: 5e-4, encoder: 2e-4, discriminator: 1e-3}
