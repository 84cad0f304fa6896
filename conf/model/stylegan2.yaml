# Styles that modulate the convolutions, with lazy R1 and path length (Karras et al. 2020).
defaults:
  - /family/gan@_here_
  - _self_

# `width` is the count of channels at the image's own side. It doubles at each smaller side, up to `max_width`.
name: stylegan2
kind: stylegan2
generator:
  kind: modulated
  edges: replicate  # or zeros: what the upsampling of the image finds beyond it
  clamp: null  # a bound on the output of each layer
discriminator:
  kind: modulated
  plain: false  # DCGAN's blocks with spectral norm, which learn more in a CPU's few minutes
  width: ${model.generator.width}
  max_width: ${model.generator.max_width}
  residual: true
  clamp: ${model.generator.clamp}
  group: 4  # images, in the minibatch deviation
  mapping: null  # the depth of a mapping network for the classes, in place of a plain embedding
loss: nonsaturating
betas: [0.0, 0.99]
lr_decay: 0.0
r1:
  every: 16
pl:  # path length
  weight: 2.0
  every: 4
fq:  # FQ-GAN's settings for this host: the blocks that take 32 and 16 px
  layers: [-3, -2]
  codes: 128
  weight: 0.25
diffaug:
  translation: 1.0

sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 4, max_width: 16, mapping: 1, mixing: 0.5}
    lr: {generator: 2e-2, discriminator: 1e-2}
    attached: [r1, pl, ema]
    pl: {weight: 0.1}
    recipe: {batch_size: 8, steps: 20}
  small:
    latent: {size: 64}
    generator:
      width: ${by_resolution:{32:16,64:8,128:4}}
      max_width: 48
      mapping: 2
      mixing: 0.0
    discriminator:
      plain: true
      width: ${by_resolution:{32:32,64:16}}
      max_width: 128
      residual: false
    lr: {generator: 1e-2, discriminator: 1e-3}
    lr_decay: 0.5
    attached: [r1, diffaug, ema]
    diffaug: {translation: 0.0}
    recipe: {batch_size: 8, steps: null}
  medium:
    latent: {size: 512}
    generator:
      width: ${by_resolution:{32:256,64:128,128:64,256:32,512:16,1024:8}}
      max_width: 256
      mapping: 2
      mixing: 0.9
    lr: {generator: 2.5e-3, discriminator: 2.5e-3}
    attached: [r1, pl, ada, ema]
    recipe: {batch_size: 32, steps: null}
  paper:
    latent: {size: 512}
    generator:
      width: ${by_resolution:{32:512,128:256,256:128,512:64,1024:32}}
      max_width: 512
      mapping: 8
      mixing: 0.9
      edges: zeros
      clamp: 256
    discriminator: {mapping: 8}
    lr: {generator: 2e-3, discriminator: 2e-3}
    attached: [r1, pl, ema]
    recipe: {batch_size: 32, steps: 780000}
