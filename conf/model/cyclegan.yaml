# Translates between two sets of photos, with a cycle-consistency loss (Zhu et al. 2017).
defaults:
  - /family/translate@_here_
  - _self_

name: cyclegan
kind: cyclegan
generator:
  kind: cycle
  transposed: false  # or else it enlarges by resizing
discriminator:
  kind: patch
  scales: 1
  biases: true
d_weight: 1.0
shared_pass: true

sizes:
  tiny:
    generator: {depth: 1}
    discriminator: {spectral: true, norm: null}
  small:
    generator: {depth: 2}
    discriminator: {spectral: true, norm: null}
  medium:
    generator: {depth: 6}
    discriminator: {spectral: false, norm: instance}
  paper:
    generator:
      depth: ${by_resolution:{32:6,256:9}}
      transposed: true
    d_weight: 0.5
    discriminator: {spectral: false, norm: instance}
