# SAGAN with sparse local attention in eight heads (Daras et al. 2020, Your Local GAN).
defaults:
  - sagan
  - _self_

name: ylg
kind: ylg
generator:
  sparse: true
discriminator:
  sparse: true
