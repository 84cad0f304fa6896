# A relativistic loss with R1 and R2, on modern bottleneck blocks (Huang et al. 2024).
defaults:
  - /family/gan@_here_
  - _self_

name: r3gan
kind: r3gan
latent:
  size: 64
generator:
  kind: r3
  original: false  # the authors' filters for resampling
discriminator:
  kind: r3
  plain: false  # DCGAN's blocks with spectral norm, which learn more in a CPU's few minutes
  width: ${model.generator.width}
  max_width: ${model.generator.max_width}
  depth: ${model.generator.depth}
  group: ${model.generator.group}
  original: ${model.generator.original}
loss: relativistic
betas: [0.0, 0.95]
r1:
  final: 0.1

# `generator.depth`: blocks at each side
# `generator.group`: channels in each group of the grouped convolutions
sizes:
  tiny:
    latent: {size: 16}
    generator: {width: 4, max_width: 16, depth: 1, group: 32}
    lr: {generator: 4e-3, discriminator: 4e-3}
    lr_decay: 0.0
    attached: [r1, r2, ema]
    r1: {weight: 1.0, every: 4}
    recipe: {resolution: 32, batch_size: 8, steps: 20}
  small:
    generator:
      width: ${by_resolution:{32:16,64:8,128:4}}
      max_width: 64
      depth: 1
      group: 32
    discriminator:
      plain: true
      width: ${by_resolution:{32:32,64:16}}
      max_width: 128
    lr: {generator: 1e-3, discriminator: 1e-3}
    lr_decay: 0.5
    attached: [r1, r2, diffaug, ema]
    r1: {weight: 0.05, every: 8}
    recipe: {resolution: 64, batch_size: 8, steps: null}
  medium:
    generator:
      width: ${by_resolution:{32:192,64:96,128:48,256:24}}
      max_width: 384
      depth: 2
      group: 16
    lr: {generator: 2e-4, discriminator: 2e-4}
    lr_decay: 0.9
    attached: [r1, r2, ada, ema]
    r1:
      weight: ${by_resolution:{32:0.05,64:2.0,128:15.0,256:150.0}}
      every: 1
    recipe: {resolution: 128, batch_size: 32, steps: null}
  paper:
    generator:
      width: ${by_resolution:{32:768,64:384,128:192,256:96,512:48,1024:24}}
      max_width: 768
      original: true
      depth: 2
      group: 16
    lr: {generator: 2e-4, discriminator: 2e-4}
    lr_decay: 0.9
    attached: [r1, r2, ada, ema]
    r1:
      weight: ${by_resolution:{32:0.05,64:2.0,128:15.0,256:150.0}}
      every: 1
    recipe:
      resolution: 256
      batch_size: ${by_resolution:{32:512,64:256}}
      steps: 160000
