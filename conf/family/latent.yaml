# What the noise-to-image models share.
# In every config file, the block of `sizes` that size= names wins over the keys outside it.
# ${by_resolution:{32:a,128:b}} is a below 128 px, and b from there on.
defaults:
  - upsampling
  - _self_

family: gan
latent:
  size: 128
  kind: normal  # or uniform
init: xavier  # or normal, orthogonal
lr:
  generator: 2e-4
betas: [0.0, 0.999]
lr_decay: 0.0  # the share of the schedule, at its end, over which the rates fall to a tenth

recipe:  # defaults for keys outside the model
  flip: false
  # What tune varies. A factor of 3 means from a third of the size's value to three times it; a list gives the choices.
  search:
    lr: {generator: 3}
    batch_size: 2
    ema: {ramp: 3}

ortho:
  weight: 1e-4
ema:
  decay: 0.999
  ramp: 0.03

# `recipe.schedule_steps`: under a budget in steps, where the recipe has none
# `attached`: add= and drop= change this list
sizes:
  tiny:
    recipe: {resolution: 32, batch_size: 8, steps: 20, minutes: null, schedule_steps: null}
    attached: [ema]
  small:
    recipe: {resolution: 64, batch_size: 16, steps: null, minutes: 5, schedule_steps: 10000}
    attached: [diffaug, ema]
  medium:
    recipe: {resolution: 128, batch_size: 32, steps: null, minutes: 180, schedule_steps: 200000}
    attached: [diffaug, ema]
  paper:
    recipe: {resolution: 128, batch_size: 64, steps: 100000, minutes: null, schedule_steps: null}
    attached: []
