# For few images: skip-layer excitation, and a discriminator that rebuilds what it sees (Liu et al. 2021).
defaults:
  - /family/gan@_here_
  - _self_

name: fastgan
latent:
  size: ${sized:16,64,256,256}
generator:
  kind: fast
  width: ${sized:1,4,32,32}  # a quarter of the channels at 64 px
  max_width: ${sized:16,96,512,1024}
  spectral: ${sized:false,false,true,true}
discriminator:
  kind: fast
  width: ${sized:4,${by_resolution:32,24},${by_resolution:128,64,32},${by_resolution:256,128,64,32,16,8}}
  max_width: ${sized:16,128,512,512}
  rebuilt: ${sized:16,32,64,128}  # the side of the decoders' images
  norm: ${sized:null,null,batch,batch}
decoders:  # their loss
  weight: 1.0
  network: ${sized:pixels,pixels,vgg16.tv_in1k,vgg16.tv_in1k}  # or another of timm's
  weights: null  # a local file to use instead of the download
  layers: ${sized:[],[],[0.03125,0.0625,0.125,0.25],[0.03125,0.0625,0.125,0.25]}
  pixels: ${sized:1.0,1.0,0.0,0.0}
init: normal
lr:
  generator: ${sized:8e-3,1e-3,2e-4,2e-4}
  discriminator: ${sized:2e-3,1e-3,2e-4,2e-4}
betas: ${sized:[0.0,0.99],[0.0,0.99],[0.5,0.999],[0.5,0.999]}
shared_pass: true
attached: ${sized:[ema],[diffaug,ema],[diffaug,ema],[diffaug,ema]}
diffaug:
  cutout: 0.0
fq:
  layers: [-1]
recipe:
  resolution: ${sized:32,64,128,256}
  batch_size: 8
  steps: ${sized:20,null,null,50000}
