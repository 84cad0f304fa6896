# What the models that read images share.
backbone:
  pretrained: true
  weights: null  # a local file to use instead of the download
  stride: 32  # of its coarsest map
betas: [0.9, 0.99]
pyramid_lr_factor: 2.0  # on lr, with data.pyramid
weight_decay: 0.05
lr_decay: 0.8  # the share of the schedule, at its end, over which the rate falls to a tenth

recipe:  # defaults for keys outside the model
  scores: label_scores
  flip: true
  color: 0.4
  pyramid: false
  crop: 256
  search:  # conf/family/latent.yaml explains it
    lr: {network: 3}
    batch_size: 2
    weight_decay: 5

attached: [ema]  # add= and drop= change this list
ema:
  decay: 0.999
  ramp: 0.02

# `backbone.network`: one of timm's, or null for plain convolutions
# `backbone.width`: of a plain backbone's first stage
# `warmup`: steps
# `recipe.crop`: the side of the crops, if data.pyramid is true
sizes:
  tiny:
    backbone: {network: null, width: 8, max_width: 16}
    lr: {network: 1e-2}
    warmup: 0
    recipe: {batch_size: 8, steps: 20, minutes: null, schedule_steps: null, crop: 32}
  small:
    backbone: {network: resnet18.a1_in1k, width: 12, max_width: 64}
    lr: {network: 1e-3}
    warmup: 20
    recipe: {batch_size: 8, steps: null, minutes: 5, schedule_steps: 2000, pyramid: auto, crop: 80}
  medium:
    backbone: {network: resnet50.a1_in1k, width: 32, max_width: 512}
    lr: {network: 5e-4}
    warmup: 200
    recipe: {batch_size: 16, steps: null, minutes: 180, schedule_steps: 50000, pyramid: auto}
  paper:
    backbone: {network: null, width: 64, max_width: 1024}
    lr: {network: 3e-4}
    warmup: 500
    recipe: {batch_size: 32, steps: 120000, minutes: null, schedule_steps: null}
    attached: []
