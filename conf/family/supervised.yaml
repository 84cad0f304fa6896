# What the models that read images share.
backbone:
  network: ${sized:null,resnet18.a1_in1k,resnet50.a1_in1k,null}  # one of timm's, or null for plain convolutions
  pretrained: true
  weights: null  # a local file to use instead of the download
  stride: 32  # of its coarsest map
  width: ${sized:8,12,32,64}  # of a plain backbone's first stage
  max_width: ${sized:16,64,512,1024}
lr:
  network: ${sized:1e-2,1e-3,5e-4,3e-4}
betas: [0.9, 0.99]
weight_decay: 0.05
warmup: ${sized:0,20,200,500}  # steps
lr_decay: 0.8  # the share of the schedule, at its end, over which the rate falls to a tenth

recipe:  # defaults for keys outside the model
  batch_size: ${sized:8,8,16,32}
  steps: ${sized:20,null,null,120000}
  minutes: ${sized:null,5,180,null}
  schedule_steps: ${sized:null,2000,50000,null}
  flip: true
  color: 0.4

attached: ${sized:[ema],[ema],[ema],[]}  # add= and drop= change this list
ema:
  decay: 0.999
  ramp: 0.02
