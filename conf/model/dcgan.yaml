# Strided and transposed convolutions with BatchNorm (Radford et al. 2016).
defaults:
  - /family/conv_gan@_here_
  - _self_

name: dcgan
kind: dcgan
generator:
  kind: conv
  blocks: plain
  spectral: false
  attention: null
discriminator:
  kind: conv
  blocks: plain
  spectral: false
  attention: null
  norm: batch  # or layer, null
init: normal
loss: nonsaturating
shared_pass: true
betas: [0.5, 0.999]

sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 4, max_width: 16}
    discriminator: {width: 4, max_width: 16}
    lr: {generator: 8e-3, discriminator: 2e-3}
    recipe: {resolution: 32, batch_size: 8}
  small:
    latent: {size: 64}
    generator:
      width: ${by_resolution:{32:32,64:16}}
      max_width: 128
    discriminator:
      width: ${by_resolution:{32:32,64:16}}
      max_width: 128
    lr: {generator: 6e-4, discriminator: 6e-4}
    recipe: {resolution: 64, batch_size: 16}
  medium:
    latent: {size: 100}
    generator: {width: 64, max_width: 512}
    discriminator: {width: 64, max_width: 512}
    lr: {generator: 2e-4, discriminator: 2e-4}
    recipe: {resolution: 128, batch_size: 32}
  paper:
    latent: {size: 100}
    generator: {width: 64, max_width: 1024}
    discriminator: {width: 64, max_width: 1024}
    lr: {generator: 2e-4, discriminator: 2e-4}
    recipe: {resolution: 64, batch_size: 128}
