# What the models of unpaired translation share.
defaults:
  - adversary
  - _self_

family: translate
generator:
  skip: true  # whether it paints over its input, and need not draw the whole picture
init: normal
loss: least_squares
shared_pass: true
betas: [0.5, 0.999]
lr_decay: 0.5  # the share of the schedule, at its end, over which the rates fall to a tenth

recipe:  # defaults for keys outside the model
  batch_size: 4
  flip: true
  search:  # KID would gain from a weaker cycle loss, at the cost of the likeness to the input
    lr: {generator: 3}
    batch_size: 2

diffaug:
  color: 1.0
ortho:
  weight: 1e-4
cr:
  weight: 10.0
  flip: true
  shift: 0.125
bcr:
  weight: 10.0
  flip: true
  shift: 0.125
ema:
  decay: 0.999
  ramp: 0.1

# `generator.depth`: residual blocks
# `generator.outer`: the kernel size of the first and last convolutions
# `attached`: add= and drop= change this list
# `outline`: against large changes of coarse colours; set it to 0 for domains whose shapes should differ
sizes:
  tiny:
    generator: {width: 4, max_width: 16, depth: 1, outer: 3}
    discriminator: {width: 4, max_width: 16, depth: 2}
    cycle: {weight: 2.0}
    identity: {weight: 1.0}
    outline: {weight: 0.01}
    lr: {generator: 4e-3, discriminator: 4e-3, aid: 2e-3}
    recipe: {resolution: 32, steps: 20, minutes: null, schedule_steps: null}
    attached: [ema]
    aid: {depth: 3, levels: 2}
  small:
    generator: {width: 16, max_width: 48, depth: 2, outer: 3}
    discriminator: {width: 16, max_width: 96, depth: 2}
    cycle: {weight: 4.0}
    identity: {weight: 1.0}
    outline: {weight: 70.0}
    lr: {generator: 5e-4, discriminator: 1e-3, aid: 3e-3}
    recipe: {resolution: 64, steps: null, minutes: 5, schedule_steps: 5000}
    attached: [aided, diffaug, ema]
    aid: {depth: 4, levels: 3}
    diffaug: {color: 0.0}
    ema: {ramp: 0.2}
  medium:
    generator: {width: 32, max_width: 256, depth: 4, outer: 7}
    discriminator: {width: 64, max_width: 512, depth: 3}
    cycle: {weight: 10.0}
    identity: {weight: 5.0}
    outline: {weight: 0.0}
    lr: {generator: 2e-4, discriminator: 2e-4, aid: 2e-4}
    recipe: {resolution: 128, steps: null, minutes: 180, schedule_steps: 100000}
    attached: [diffaug, ema]
    aid: {depth: 4, levels: 3}
  paper:
    generator: {width: 64, max_width: 256, depth: 4, outer: 7, skip: false}
    discriminator: {width: 64, max_width: 512, depth: 3}
    cycle: {weight: 10.0}
    identity: {weight: 5.0}
    outline: {weight: 0.0}
    lr: {generator: 2e-4, discriminator: 2e-4, aid: 2e-4}
    recipe: {resolution: 256, batch_size: 1, steps: 200000, minutes: null, schedule_steps: null}
    attached: []
    aid: {depth: 5, levels: 4}
