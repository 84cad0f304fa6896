# Residual blocks with self-attention and spectral norm (Zhang et al. 2019).
defaults:
  - /family/conv_gan@_here_
  - _self_

# size=small has DCGAN's plain blocks, which learn more in a CPU's few minutes.
name: sagan
kind: sagan
generator:
  kind: conv
  blocks: residual
  spectral: true
discriminator:
  kind: conv
  blocks: residual
  spectral: true
init: xavier
betas: [0.0, 0.99]

sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 2, max_width: 16, attention: 16}
    discriminator: {width: 2, max_width: 16, attention: 8}
    lr: {generator: 8e-3, discriminator: 2e-3}
    recipe: {batch_size: 8, steps: 20}
  small:
    latent: {size: 64}
    generator:
      blocks: plain
      width: ${by_resolution:{32:32,64:16}}
      max_width: 128
      attention: 16
    discriminator:
      blocks: plain
      width: ${by_resolution:{32:32,64:16}}
      max_width: 128
      attention: 8
    init: normal
    lr: {generator: 1.5e-3, discriminator: 7e-4}
    recipe: {batch_size: 16, steps: null}
  medium:
    latent: {size: 128}
    generator:
      width: 48
      max_width: 512
      attention: ${by_resolution:{32:16,64:32}}
    discriminator:
      width: 48
      max_width: 512
      attention: ${by_resolution:{32:8,64:32}}
    lr: {generator: 1e-4, discriminator: 4e-4}
    recipe: {batch_size: 32, steps: null}
  paper:
    latent: {size: 128}
    generator:
      width: 64
      max_width: 1024
      attention: ${by_resolution:{32:16,64:32}}
    discriminator:
      width: ${by_resolution:{32:32,64:64}}
      max_width: 1024
      attention: ${by_resolution:{32:8,64:32}}
    lr: {generator: 1e-4, discriminator: 4e-4}
    betas: [0.0, 0.9]
    recipe: {batch_size: 256, steps: 1000000}
