# CR-BigBiGAN: three scores, a stochastic encoder, consistency, self-attention (Donahue and Simonyan 2019).
defaults:
  - bigan
  - _self_

name: bigbigan
latent:
  size: ${sized:16,48,120,120}
generator:
  blocks: ${sized:plain,plain,residual,residual}
  width: ${sized:4,${by_resolution:32,24},48,96}
  max_width: ${sized:16,128,512,null}
  spectral: ${sized:true,false,true,true}
  attention: ${sized:16,16,${by_resolution:16,32},${by_resolution:16,32,64}}
  split: ${sized:false,false,true,true}
  embedding: ${sized:0,0,128,128}
discriminator:
  blocks: ${sized:plain,plain,residual,residual}
  width: ${sized:4,${by_resolution:32,24},48,96}
  max_width: ${sized:16,128,512,null}
  spectral: true
  attention: ${sized:8,8,${by_resolution:8,32},${by_resolution:8,32,64}}
joint:
  width: ${sized:16,128,512,2048}
  depth: ${sized:2,2,3,8}
  unary: true
encoder:
  trunk:
    blocks: ${sized:plain,plain,plain,residual}
    width: ${sized:4,16,64,96}
    max_width: ${sized:16,128,512,null}
    norm: ${sized:layer,layer,layer,null}
    spectral: ${sized:false,false,false,true}
  width: ${sized:16,128,512,4096}
  depth: ${sized:0,0,0,4}
  stochastic: true
init: ${sized:normal,normal,orthogonal,orthogonal}
loss: hinge
d_steps: ${sized:1,1,1,2}
lr:
  generator: ${sized:8e-3,1e-3,1e-4,5e-5}
  encoder: ${sized:1e-3,5e-4,4e-4,5e-4}
  discriminator: ${sized:2e-3,5e-4,4e-4,2e-4}
betas: ${sized:[0.0,0.99],[0.0,0.99],[0.0,0.99],[0.0,0.999]}
attached: ${sized:[cr,ema],[cr,diffaug,ema],[cr,diffaug,ema],[cr,ema]}
cr:
  weight: ${sized:10.0,1.0,10.0,10.0}
  flip: ${sized:true,false,true,true}
  shift: ${sized:0.125,0.06,0.125,0.125}
ema:
  decay: ${sized:0.999,0.999,0.999,0.9999}
recipe:
  batch_size: ${sized:8,16,32,2048}
  steps: ${sized:20,null,null,500000}
  flip: false
