# An autoencoder whose codes must pass for noise, with no critic of its images (Makhzani et al. 2015).
defaults:
  - /family/latent@_here_
  - /family/autoencoder@_here_
  - _self_

name: aae
kind: aae
d_steps: 1
d_every: 1
shared_pass: true
attached: [ema]
codes:
  weight: 0.2

sizes:
  tiny:
    perceptual: {network: pixels, layers: []}
  small:
    perceptual: {network: resnet18.a1_in1k, layers: [0.5, 0.5, 1.0]}
  medium:
    perceptual: {network: resnet18.a1_in1k, layers: [0.5, 0.5, 1.0]}
  paper:
    attached: []
    perceptual: {network: pixels, layers: []}
