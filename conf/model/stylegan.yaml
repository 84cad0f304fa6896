# Styles through AdaIN, noise at every layer, and progressive growing (Karras et al. 2019).
defaults:
  - /family/gan@_here_
  - _self_

name: stylegan
kind: stylegan
generator:
  kind: adaptive
discriminator:
  kind: growing
  width: ${model.generator.width}
  max_width: ${model.generator.max_width}
loss: nonsaturating
betas: [0.0, 0.99]
fq:  # as in stylegan2
  layers: [-3, -2]
  codes: 128
  weight: 0.25
diffaug:
  translation: 1.0

# `growing`: the share of the schedule after which it is at full size
sizes:
  tiny:
    growing: 0.1
    latent: {size: 16}
    generator: {width: 4, max_width: 16, mapping: 1, mixing: 0.5}
    lr: {generator: 2e-2, discriminator: 1e-2}
    attached: [r1, ema]
    r1: {weight: 0.01, every: 4}
    recipe: {batch_size: 8, steps: 20, schedule_steps: null}
  small:
    growing: 0.2
    latent: {size: 64}
    generator:
      width: ${by_resolution:{32:16,64:8,128:4}}
      max_width: 64
      mapping: 2
      mixing: 0.0
    lr: {generator: 1e-2, discriminator: 1e-2}
    attached: [r1, diffaug, ema]
    r1: {weight: 0.05, every: 16}
    diffaug: {translation: 0.0}
    recipe: {batch_size: 8, steps: null, schedule_steps: 2000}
  medium:
    growing: 0.2
    latent: {size: 512}
    generator:
      width: ${by_resolution:{32:256,64:128,128:64,256:32,512:16,1024:8}}
      max_width: 256
      mapping: 2
      mixing: 0.9
    lr: {generator: 2e-3, discriminator: 2e-3}
    attached: [r1, diffaug, ema]
    r1:
      weight: ${by_resolution:{32:0.01,64:0.05,128:0.1,256:0.5,512:2.0,1024:10.0}}
      every: 16
    recipe: {batch_size: 32, steps: null, schedule_steps: 50000}
  paper:
    growing: 0.33
    latent: {size: 512}
    generator:
      width: ${by_resolution:{32:512,64:256,128:128,256:64,512:32,1024:16}}
      max_width: 512
      mapping: 8
      mixing: 0.9
    lr:
      generator: ${by_resolution:{32:1e-3,128:1.5e-3,256:2e-3,512:3e-3}}
      discriminator: ${by_resolution:{32:1e-3,128:1.5e-3,256:2e-3,512:3e-3}}
    attached: [r1, ema]
    r1: {weight: 10.0, every: 1}
    recipe: {batch_size: 32, steps: 780000, schedule_steps: null}
