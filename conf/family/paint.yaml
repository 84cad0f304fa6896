# What the models that paint from label maps share.
family: paint
latent:
  size: ${sized:8,16,128,256}
  kind: normal
init: xavier
lr:
  generator: ${sized:4e-3,1e-3,1e-4,1e-4}
betas: [0.9, 0.999]
lr_decay: 0.5  # the share of the schedule, at its end, over which the rates fall to a tenth
memory: ${sized:64,256,512,512}  # how many training maps the checkpoint keeps, to sample from
perceptual:
  weight: 10.0
  network: ${sized:pixels,resnet18.a1_in1k,vgg19.tv_in1k,vgg19.tv_in1k}  # pixels, or a network of timm's
  weights: null  # a local file to use instead of the download
  layers: ${sized:[0.1,0.1],[0.25,0.25,0.5],[0.03125,0.0625,0.125,0.25,1.0],[0.03125,0.0625,0.125,0.25,1.0]}
  pixels: ${sized:0.3,0.3,0.0,0.0}

recipe:  # defaults for keys outside the model
  resolution: ${sized:32,64,128,256}
  batch_size: ${sized:4,8,16,32}
  steps: ${sized:20,null,null,100000}
  minutes: ${sized:null,5,180,null}
  schedule_steps: ${sized:null,5000,100000,null}
  flip: true
  zoom: ${sized:[1.0,1.5],[0.9,1.6],[0.9,1.6],[1.0,1.12]}
  turn: ${sized:10.0,10.0,10.0,0.0}

attached: ${sized:[ema],[ema],[ema],[]}  # add= and drop= change this list
ortho:
  weight: 1e-4
ema:
  decay: 0.999
  ramp: 0.03
