# A generator and an encoder against a discriminator of (image, latent) pairs (Donahue et al. 2017).
defaults:
  - /family/conv_gan@_here_
  - _self_

# size=paper is the motorbike recipe: 128 px, a gradient penalty, a moving average and flips.
name: bigan
latent:
  size: ${sized:16,48,64,64}
generator:
  kind: conv
  blocks: plain
  width: ${sized:4,${by_resolution:32,24},64,64}
  max_width: ${sized:16,128,512,1024}
  spectral: false
  attention: null
discriminator:
  kind: conv
  blocks: plain
  width: ${sized:4,${by_resolution:32,24},64,64}
  max_width: ${sized:16,128,512,1024}
  spectral: ${sized:true,true,true,false}
  attention: null
  norm: null
joint:  # the discriminator's towers for the latent and for the pair
  width: ${sized:16,128,512,1024}
  depth: 2
  unary: false
  projection: ${sized:true,true,true,false}
encoder:
  resolution: ${sized:32,32,64,1024}  # it sees images at no more than this
  trunk:
    kind: conv
    blocks: plain
    width: ${sized:4,16,64,64}
    max_width: ${sized:16,128,512,1024}
    norm: layer
  width: ${sized:16,128,512,1024}
  depth: 0
  stochastic: ${sized:true,true,true,false}
init: normal
loss: ${sized:hinge,hinge,hinge,nonsaturating}
lr:
  generator: ${sized:8e-3,1e-3,2e-4,1e-4}
  encoder: ${sized:1e-3,5e-4,2e-4,1e-4}
  discriminator: ${sized:2e-3,5e-4,2e-4,1e-4}
betas: ${sized:[0.0,0.99],[0.0,0.99],[0.0,0.99],[0.0,0.9]}
attached: ${sized:[ema],[diffaug,ema],[diffaug,ema],[gp,ema]}
recipe:
  batch_size: ${sized:8,16,32,32}
  steps: ${sized:20,null,null,200000}
  flip: ${sized:false,false,false,true}
