# Discriminates in the frozen features of an ImageNet network, and so learns sooner (Sauer et al. 2021).
defaults:
  - /family/gan@_here_
  - _self_

name: projected
kind: projected
generator:
  kind: fast
  original: null  # projected or lite: the authors' generators
discriminator:
  kind: projected
  weights: null  # a local file to use instead of the download
  stage_blocks: null  # of each stage of a ResNet, that are kept. One halves ResNet-18's cost, and null keeps all
  pixels: 0  # the width of a head on the image itself, which keeps a short run varied
init: normal
betas: [0.0, 0.99]
lr_decay: 0.0
attached: [diffaug, ema]
diffaug:
  mirror: true
fq:
  layers: [0]

# `generator.width`: a quarter of the channels at 64 px
# `discriminator.depth`: the network is cut off at stride 2^depth
# `discriminator.levels`: how many of its last maps are read
# `discriminator.side`: smaller images are enlarged to this
sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 1, max_width: 16, spectral: false}
    discriminator: {network: pixels, depth: 3, levels: 2, side: 32, width: 8, max_width: 16, norm: null}
    lr: {generator: 8e-3, discriminator: 2e-3}
    attached: [ema]
    recipe: {resolution: 32, batch_size: 8}
  small:
    latent: {size: 64}
    generator: {width: 4, max_width: 96, spectral: false}
    discriminator:
      network: resnet18.a1_in1k
      depth: 3
      levels: 2
      side: 64
      width: 32
      max_width: 64
      pixels: 16
      norm: null
    lr: {generator: 2e-3, discriminator: 5e-3}
    lr_decay: 0.5
    recipe: {resolution: 64, batch_size: 16}
  medium:
    latent: {size: 256}
    generator: {width: 32, max_width: 512, spectral: true}
    discriminator:
      network: tf_efficientnet_lite0.in1k
      depth: 5
      levels: 4
      side: 224
      width: 64
      max_width: 512
      norm: batch
    lr: {generator: 2e-4, discriminator: 2e-4}
    recipe: {resolution: 128, batch_size: 32}
  paper:
    latent: {size: 256}
    generator: {width: 64, max_width: 2048, spectral: true, original: projected}
    discriminator:
      network: tf_efficientnet_lite0.in1k
      depth: 5
      levels: 4
      side: 224
      width: 64
      max_width: 512
      norm: batch
    lr: {generator: 2e-4, discriminator: 2e-4}
    diffaug: {mirror: false}
    recipe: {resolution: 256, batch_size: 64}
