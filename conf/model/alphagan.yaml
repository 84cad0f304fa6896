# An autoencoder with one critic of its images and another of its codes (Rosca et al. 2017, α-GAN).
defaults:
  - dcgan
  - /family/autoencoder@_here_
  - _self_

name: alphagan
kind: alphagan
rebuilt:  # the adversarial loss on reconstructions
  weight: 1.0
d_every: 1

sizes:
  tiny:
    lr: {discriminator: 2e-3}
  small:
    lr: {discriminator: 6e-4}
  medium:
    lr: {discriminator: 5e-4}
  paper:
    d_every: 2
    lr: {discriminator: 5e-4}
