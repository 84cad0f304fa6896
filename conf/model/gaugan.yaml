# Paints label maps through spatially adaptive normalisation (Park et al. 2019, SPADE).
defaults:
  - /family/paint_gan@_here_
  - _self_

name: gaugan
kind: gaugan
spade: true  # false gives plain BatchNorm, with the map as further input channels
generator:
  kind: spade
  spectral: true
  attention: null
  upsampling: normal  # five doublings; more has six, and most has seven and needs depth 8
  smallest: 4  # the least side at which it starts
  edges: false  # whether both networks are also shown where objects end
discriminator:
  edges: ${model.generator.edges}
  original: false  # the authors' padding and pooling
perceptual:
  raw: false  # true leaves a VGG's input in [-1, 1], as the authors' code does

sizes:
  tiny:
    generator: {depth: 4, width: 4, max_width: 16, hidden: 8}
  small:
    generator: {depth: 5, width: 16, max_width: 96, hidden: 32}
  medium:
    generator: {depth: 7, width: 32, max_width: 512, hidden: 128}
  paper:
    generator: {depth: 7, width: 64, max_width: 1024, hidden: 128, smallest: 2}
    discriminator: {original: true}
    perceptual: {raw: true}
