# What the noise-to-image models share. ${sized:…} gives the values at tiny, small, medium and paper, and
# ${by_resolution:…} those at 32, 64, 128… px, with the last one standing for all that follow.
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
  resolution: ${sized:32,64,128,128}
  batch_size: ${sized:8,16,32,64}
  steps: ${sized:20,null,null,100000}
  minutes: ${sized:null,5,180,null}
  schedule_steps: ${sized:null,10000,200000,null}  # under a budget in steps, where the recipe has none
  flip: false

attached: ${sized:[ema],[diffaug,ema],[diffaug,ema],[]}  # add= and drop= change this list
ortho:
  weight: 1e-4
ema:
  decay: 0.999
  ramp: 0.03
