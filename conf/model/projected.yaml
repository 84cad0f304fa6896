# Discriminates in the frozen features of an ImageNet network, and so learns sooner (Sauer et al. 2021).
defaults:
  - /family/gan@_here_
  - _self_

name: projected
latent:
  size: ${sized:16,64,256,256}
generator:
  kind: fast
  width: ${sized:1,4,32,32}  # a quarter of the channels at 64 px
  max_width: ${sized:16,96,512,1024}
  spectral: ${sized:false,false,true,true}
discriminator:
  kind: projected
  network: ${sized:pixels,resnet18.a1_in1k,tf_efficientnet_lite0.in1k,tf_efficientnet_lite0.in1k}
  weights: null  # a local file to use instead of the download
  depth: ${sized:3,3,5,5}  # the network is cut off at stride 2^depth
  levels: ${sized:2,2,4,4}  # how many of its last maps are read
  side: ${sized:32,64,224,224}  # smaller images are enlarged to this
  width: ${sized:8,32,64,64}
  max_width: ${sized:16,64,512,512}
  pixels: ${sized:0,16,0,0}  # the width of a head on the image itself, which keeps a short run varied
  norm: ${sized:null,null,batch,batch}
init: normal
lr:
  generator: ${sized:8e-3,2e-3,2e-4,2e-4}
  discriminator: ${sized:2e-3,5e-3,2e-4,2e-4}
betas: [0.0, 0.99]
lr_decay: ${sized:0.0,0.5,0.0,0.0}
attached: ${sized:[ema],[diffaug,ema],[diffaug,ema],[diffaug,ema]}
fq:
  layers: [0]
recipe:
  resolution: ${sized:32,64,128,256}
  batch_size: ${sized:8,16,32,64}
