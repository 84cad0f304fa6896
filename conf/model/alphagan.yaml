# An autoencoder with one critic of its images and another of its codes (Rosca et al. 2017, α-GAN).
defaults:
  - dcgan
  - /family/autoencoder@_here_
  - _self_

name: alphagan
rebuilt:  # the adversarial loss on reconstructions
  weight: 1.0
d_every: ${sized:1,1,1,2}
lr:
  discriminator: ${sized:2e-3,6e-4,5e-4,5e-4}
