# Paints label maps with an encoder, residual blocks and a decoder (Wang et al. 2018).
defaults:
  - /family/paint_gan@_here_
  - _self_

name: pix2pixhd
kind: pix2pixhd
generator:
  kind: resnet
loss: least_squares
betas: [0.5, 0.999]

sizes:
  tiny:
    generator: {halvings: 2, depth: 1, width: 4, max_width: 16}
    discriminator: {spectral: true}
    lr: {generator: 4e-3, discriminator: 2e-3}
  small:
    generator: {halvings: 3, depth: 3, width: 16, max_width: 96}
    discriminator: {spectral: true}
    lr: {generator: 1e-3, discriminator: 1e-3}
  medium:
    generator: {halvings: 4, depth: 6, width: 32, max_width: 512}
    discriminator: {spectral: false}
    lr: {generator: 2e-4, discriminator: 2e-4}
  paper:
    generator: {halvings: 4, depth: 9, width: 64, max_width: 1024}
    discriminator: {spectral: false}
    lr: {generator: 2e-4, discriminator: 2e-4}
