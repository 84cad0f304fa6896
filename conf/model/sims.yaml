# Retrieves segments of training photos, pastes them and refines the result (Qi et al. 2018, SIMS, simplified).
defaults:
  - /family/paint@_here_
  - _self_

name: sims
kind: sims
generator:
  kind: refiner
perceptual:
  pixels: 0.3

sizes:
  tiny:
    generator: {width: 8, max_width: 16}
  small:
    generator: {width: 16, max_width: 64}
  medium:
    generator: {width: 32, max_width: 256}
  paper:
    generator: {width: 64, max_width: 512}
