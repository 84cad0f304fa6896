# What the models that paint from label maps share.
defaults:
  - upsampling
  - _self_

family: paint
latent:
  kind: normal
init: xavier
betas: [0.9, 0.999]
lr_decay: 0.5  # the share of the schedule, at its end, over which the rates fall to a tenth
perceptual:
  weight: 10.0
  weights: null  # a local file to use instead of the download

recipe:  # defaults for keys outside the model
  flip: true
  turn: 10.0
  search:  # conf/family/latent.yaml explains it
    lr: {generator: 3}
    batch_size: 2
    perceptual: {weight: 3}

attached: [ema]  # add= and drop= change this list
ortho:
  weight: 1e-4
ema:
  decay: 0.999
  ramp: 0.03

# `memory`: how many training maps the checkpoint keeps, to sample from
# `perceptual.network`: pixels, or a network of timm's
sizes:
  tiny:
    latent: {size: 8}
    lr: {generator: 4e-3}
    memory: 64
    perceptual: {network: pixels, layers: [0.1, 0.1], pixels: 0.3}
    recipe: {resolution: 32, batch_size: 4, steps: 20, minutes: null, schedule_steps: null, zoom: [1.0, 1.5]}
  small:
    latent: {size: 16}
    lr: {generator: 1e-3}
    memory: 256
    perceptual: {network: resnet18.a1_in1k, layers: [0.25, 0.25, 0.5], pixels: 0.3}
    recipe: {resolution: 64, batch_size: 8, steps: null, minutes: 5, schedule_steps: 5000, zoom: [0.9, 1.6]}
  medium:
    latent: {size: 128}
    lr: {generator: 1e-4}
    memory: 512
    perceptual: {network: vgg19.tv_in1k, layers: [0.03125, 0.0625, 0.125, 0.25, 1.0], pixels: 0.0}
    recipe: {resolution: 128, batch_size: 16, steps: null, minutes: 180, schedule_steps: 100000, zoom: [0.9, 1.6]}
  paper:
    latent: {size: 256}
    lr: {generator: 1e-4}
    memory: 512
    perceptual: {network: vgg19.tv_in1k, layers: [0.03125, 0.0625, 0.125, 0.25, 1.0], pixels: 0.0}
    recipe:
      resolution: 256
      batch_size: 32
      steps: 100000
      minutes: null
      schedule_steps: null
      zoom: [1.0, 1.12]
      turn: 0.0
    attached: []
