# The original GAN, fully connected (Goodfellow et al. 2014).
defaults:
  - /family/gan@_here_
  - _self_

name: gan
kind: gan
latent:
  kind: normal
generator:
  kind: mlp
discriminator:
  kind: mlp
  slope: 0.2
  spectral: false
loss: nonsaturating
betas: [0.5, 0.999]
r1:
  weight: 1.0
  every: 4
fq:
  layers: [0]
recipe:
  mnist_resolution: 28

sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 32, depth: 1}
    discriminator: {width: 32, depth: 1}
    lr: {generator: 2e-3, discriminator: 2e-3}
    attached: [ema]
    recipe: {resolution: 32, batch_size: 8}
  small:
    latent: {size: 64}
    generator: {width: 512, depth: 2}
    discriminator: {width: 256, depth: 2}
    lr: {generator: 1e-3, discriminator: 1e-3}
    attached: [r1, ema]
    recipe: {resolution: 64, batch_size: 64}
  medium:
    latent: {size: 100}
    generator: {width: 1024, depth: 3}
    discriminator: {width: 1024, depth: 3}
    lr: {generator: 2e-4, discriminator: 2e-4}
    attached: [r1, ema]
    recipe: {resolution: 128, batch_size: 64}
  paper:
    latent: {size: 100, kind: uniform}
    generator: {width: 256, depth: 1}
    discriminator: {width: 256, depth: 1, slope: 0.0}
    lr: {generator: 2e-4, discriminator: 2e-4}
    betas: [0.9, 0.999]
    attached: []
    recipe: {resolution: 32, batch_size: 32}
