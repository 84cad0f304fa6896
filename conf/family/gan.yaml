# What the noise-to-image models share. ${sized:…} gives the values at tiny, small, medium and paper, and
# ${by_resolution:…} those at 32, 64, 128… px, with the last one standing for all that follow.
family: gan
latent:
  size: 128
  kind: normal  # or uniform
init: xavier  # or normal, orthogonal
loss: hinge  # or minimax, nonsaturating, least_squares, wasserstein, relativistic, relativistic_average
d_steps: 1  # discriminator updates per generator update
shared_pass: ${sized:true,true,true,false}  # whether the generator's update reuses the discriminator's last fakes
lr:
  generator: 2e-4
  discriminator: 2e-4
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
gp:
  weight: 10.0
  every: 1
r1:
  weight: ${by_resolution:0.01,0.05,0.1,0.5,2.0,10.0}
  every: 1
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
zcr:
  weight: 20.0
  generator_weight: 0.5
  noise: 0.05
fq:
  layers: [-2]
  codes: ${sized:16,64,256,1024}
  decay: 0.8
  weight: 1.0
  mode: loss  # or quantize
diffaug:
  color: ${sized:1.0,0.3,1.0,1.0}
  translation: ${sized:1.0,0.5,1.0,1.0}
  cutout: ${sized:1.0,0.0,1.0,1.0}
ema:
  decay: 0.999
  ramp: 0.03
