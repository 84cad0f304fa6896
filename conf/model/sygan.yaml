# Paints and edits from label maps: SPADE, YLG's sparse attention, and an encoder of styles.
defaults:
  - gaugan
  - _self_

name: sygan
kind: sygan
ylg: true  # false takes the attention out of both networks
discriminator:
  original: false
perceptual:
  raw: false
encoder:
  trunk:
    kind: conv
    blocks: plain
  width: 256
  depth: 0
kl:
  weight: 0.05

# `encoder.resolution`: it sees photos at no more than this
sizes:
  tiny:
    generator:
      attention: ${by_resolution:{32:16,256:32,512:64,1024:128}}
    discriminator:
      attention: ${by_resolution:{32:8,64:16,128:32,256:64,512:128,1024:256}}
    encoder:
      resolution: 32
      trunk: {width: 4, max_width: 16, norm: null, spectral: false}
    lr: {encoder: 2e-3}
  small:
    generator:
      attention: ${by_resolution:{32:16,512:32,1024:64}}
    discriminator:
      attention: ${by_resolution:{32:8,64:16,128:32,256:64,512:128,1024:256}}
    encoder:
      resolution: 32
      trunk: {width: 16, max_width: 64, norm: null, spectral: false}
    lr: {encoder: 1e-3}
  medium:
    generator: {attention: 32}
    discriminator:
      attention: ${by_resolution:{32:8,64:16,128:32,512:64,1024:128}}
    encoder:
      resolution: 128
      trunk: {width: 32, max_width: 256, norm: layer, spectral: true}
    lr: {encoder: 1e-4}
  paper:
    generator: {attention: 32}
    discriminator:
      attention: ${by_resolution:{32:8,64:16,128:32,512:64,1024:128}}
    encoder:
      resolution: 256
      trunk: {width: 64, max_width: 512, norm: layer, spectral: true}
    lr: {encoder: 1e-4}
