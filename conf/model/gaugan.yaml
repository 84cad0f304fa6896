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

sizes:
  tiny:
    generator: {depth: 4, width: 4, max_width: 16, hidden: 8}
  small:
    generator: {depth: 5, width: 16, max_width: 96, hidden: 32}
  medium:
    generator: {depth: 7, width: 32, max_width: 512, hidden: 128}
  paper:
    generator: {depth: 7, width: 64, max_width: 1024, hidden: 128}
