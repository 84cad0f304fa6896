# SAGAN with a latent that feeds every block, and shared class embeddings (Brock et al. 2019).
defaults:
  - sagan
  - _self_

# At size=paper, 32 px is the authors' CIFAR setup, and larger resolutions their ImageNet setup.
name: biggan
kind: biggan
generator:
  blocks: residual
  split: true
discriminator:
  blocks: residual
init: orthogonal
d_steps: 1
betas: [0.0, 0.99]
ema:
  decay: 0.999
fq:  # at size=paper, FQ-GAN's settings for this host
  decay: 0.8

sizes:
  tiny:
    latent: {size: 24}
    generator: {width: 2, max_width: 16, attention: 16, embedding: 8}
    discriminator: {width: 2, max_width: 16, attention: 8}
    lr: {generator: 8e-3, discriminator: 2e-3}
    attached: [ema]
    recipe: {batch_size: 8, steps: 20}
    fq: {layers: [1, 2], weight: 0.1}
  small:
    latent: {size: 80}
    generator:
      width: ${by_resolution:{32:8,64:4}}
      max_width: 64
      attention: 16
      embedding: 32
    discriminator:
      width: ${by_resolution:{32:12,64:16}}
      max_width: 64
      attention: ${by_resolution:{32:8,64:16}}
    lr: {generator: 1e-3, discriminator: 1e-3}
    attached: [diffaug, ema]
    recipe: {batch_size: 8, steps: null}
    fq: {layers: [2], weight: 1.0}
  medium:
    latent: {size: 120}
    generator:
      width: 48
      max_width: 512
      attention: ${by_resolution:{32:16,64:32}}
      embedding: 128
    discriminator:
      width: 48
      max_width: 512
      attention: ${by_resolution:{32:8,64:32}}
    lr: {generator: 1e-4, discriminator: 4e-4}
    attached: [diffaug, ema]
    recipe: {batch_size: 32, steps: null}
    fq: {layers: [2, 3], weight: 1.0}
  paper:
    latent:
      size: ${by_resolution:{32:128,64:120}}
    generator:
      width: ${by_resolution:{32:64,64:96}}
      max_width: null
      attention: ${by_resolution:{32:null,64:32,128:64}}
      split: ${by_resolution:{32:false,64:true}}
      embedding: ${by_resolution:{32:0,64:128}}
    discriminator:
      width: ${by_resolution:{32:64,64:96}}
      max_width: null
      attention: ${by_resolution:{32:null,64:32,128:64}}
    init: ${by_resolution:{32:normal,64:orthogonal}}
    d_steps: ${by_resolution:{32:4,64:1}}
    lr:
      generator: ${by_resolution:{32:2e-4,64:1e-4}}
      discriminator: ${by_resolution:{32:2e-4,64:4e-4}}
    betas: [0.0, 0.999]
    attached: [ema]
    ema: {decay: 0.9999}
    recipe:
      batch_size: ${by_resolution:{32:50,64:2048}}
      steps: ${by_resolution:{32:125000,64:150000}}
    fq:
      layers: ${by_resolution:{32:[0,1,2,3],64:[2],128:[0,1,2,3]}}
      decay: ${by_resolution:{32:0.8,64:0.7,128:0.8}}
      weight: ${by_resolution:{32:1.0,64:0.5,128:15.0}}
