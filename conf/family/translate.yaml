# What the models of unpaired translation share.
defaults:
  - adversary
  - _self_

family: translate
generator:
  width: ${sized:4,16,32,64}
  max_width: ${sized:16,48,256,256}
  depth: ${sized:1,2,4,4}  # residual blocks
  outer: ${sized:3,3,7,7}  # the kernel size of the first and last convolutions
  skip: ${sized:true,true,true,false}  # whether it paints over its input, and need not draw the whole picture
discriminator:
  width: ${sized:4,16,64,64}
  max_width: ${sized:16,96,512,512}
  depth: ${sized:2,2,3,3}
init: normal
loss: least_squares
shared_pass: true
cycle:
  weight: ${sized:2.0,4.0,10.0,10.0}
identity:
  weight: ${sized:1.0,1.0,5.0,5.0}
outline:  # against large changes of coarse colours; set it to 0 for domains whose shapes should differ
  weight: ${sized:0.01,70.0,0.0,0.0}
lr:
  generator: ${sized:4e-3,5e-4,2e-4,2e-4}
  discriminator: ${sized:4e-3,1e-3,2e-4,2e-4}
  aid: ${sized:2e-3,3e-3,2e-4,2e-4}
betas: [0.5, 0.999]
lr_decay: 0.5  # the share of the schedule, at its end, over which the rates fall to a tenth

recipe:  # defaults for keys outside the model
  resolution: ${sized:32,64,128,256}
  batch_size: ${sized:4,4,4,1}
  steps: ${sized:20,null,null,200000}
  minutes: ${sized:null,5,180,null}
  schedule_steps: ${sized:null,5000,100000,null}
  flip: true

attached: ${sized:[ema],[aided,diffaug,ema],[diffaug,ema],[]}  # add= and drop= change this list
aid:
  depth: ${sized:3,4,4,5}
  levels: ${sized:2,3,3,4}
diffaug:
  color: ${sized:1.0,0.0,1.0,1.0}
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
  ramp: ${sized:0.1,0.2,0.1,0.1}
