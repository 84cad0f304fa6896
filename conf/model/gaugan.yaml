# Paints label maps through spatially adaptive normalisation (Park et al. 2019, SPADE).
defaults:
  - /family/paint_gan@_here_
  - _self_

name: gaugan
spade: true  # false gives plain BatchNorm, with the map as further input channels
generator:
  kind: spade
  depth: ${sized:4,5,7,7}
  width: ${sized:4,16,32,64}
  max_width: ${sized:16,96,512,1024}
  hidden: ${sized:8,32,128,128}
  spectral: true
  attention: null
