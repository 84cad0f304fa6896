# Retrieves segments of training photos, pastes them and refines the result (Qi et al. 2018, SIMS, simplified).
defaults:
  - /family/paint@_here_
  - _self_

name: sims
generator:
  kind: refiner
  width: ${sized:8,16,32,64}
  max_width: ${sized:16,64,256,512}
perceptual:
  pixels: 0.3
