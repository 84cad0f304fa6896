# For few images: skip-layer excitation, and a discriminator that reconstructs what it sees (Liu et al. 2021).
defaults:
  - /family/gan@_here_
  - _self_

name: fastgan
kind: fastgan
generator:
  kind: fast
  original: null  # fastgan: the authors' widths and output
discriminator:
  kind: fast
decoders:  # their loss
  weight: 1.0
  weights: null  # a local file to use instead of the download
init: normal
shared_pass: true
attached: [diffaug, ema]
diffaug:
  cutout: 0.0
fq:
  layers: [-1]
recipe:
  batch_size: 8

# `generator.width`: a quarter of the channels at 64 px
# `discriminator.rebuilt`: the side of the decoders' images
# `decoders.network`: or another of timm's
sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 1, max_width: 16, spectral: false}
    discriminator: {width: 4, max_width: 16, rebuilt: 16, norm: null}
    decoders: {network: pixels, layers: [], pixels: 1.0}
    lr: {generator: 8e-3, discriminator: 2e-3}
    betas: [0.0, 0.99]
    attached: [ema]
    recipe: {resolution: 32, steps: 20}
  small:
    latent: {size: 64}
    generator: {width: 4, max_width: 96, spectral: false}
    discriminator:
      width: ${by_resolution:{32:32,64:24}}
      max_width: 128
      rebuilt: 32
      norm: null
    decoders: {network: pixels, layers: [], pixels: 1.0}
    lr: {generator: 1e-3, discriminator: 1e-3}
    betas: [0.0, 0.99]
    recipe: {resolution: 64, steps: null}
  medium:
    latent: {size: 256}
    generator: {width: 32, max_width: 512, spectral: true}
    discriminator:
      width: ${by_resolution:{32:128,64:64,128:32}}
      max_width: 512
      rebuilt: 64
      norm: batch
    decoders: {network: vgg16.tv_in1k, layers: [0.03125, 0.0625, 0.125, 0.25], pixels: 0.0}
    lr: {generator: 2e-4, discriminator: 2e-4}
    betas: [0.5, 0.999]
    recipe: {resolution: 128, steps: null}
  paper:
    latent: {size: 256}
    generator: {width: 32, max_width: 1024, spectral: true, original: fastgan}
    discriminator:
      width: ${by_resolution:{32:256,64:128,128:64,256:32,512:16,1024:8}}
      max_width: 512
      rebuilt: 128
      norm: batch
    decoders: {network: vgg16.tv_in1k, layers: [0.03125, 0.0625, 0.125, 0.25], pixels: 0.0}
    lr: {generator: 2e-4, discriminator: 2e-4}
    betas: [0.5, 0.999]
    recipe: {resolution: 256, steps: 50000}
