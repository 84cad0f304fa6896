# SAGAN with a latent that feeds every block, and shared class embeddings (Brock et al. 2019).
defaults:
  - sagan
  - _self_

# At size=paper, 32 px is the authors' CIFAR setup, and larger resolutions their ImageNet setup.
name: biggan
latent:
  size: ${sized:24,80,120,${by_resolution:128,120}}
generator:
  blocks: residual
  width: ${sized:2,${by_resolution:8,4},48,${by_resolution:64,96}}
  max_width: ${sized:16,64,512,null}
  attention: ${sized:16,16,${by_resolution:16,32},${by_resolution:null,32,64}}
  split: ${sized:true,true,true,${by_resolution:false,true}}
  embedding: ${sized:8,32,128,${by_resolution:0,128}}
discriminator:
  blocks: residual
  width: ${sized:2,${by_resolution:12,16},48,${by_resolution:64,96}}
  max_width: ${sized:16,64,512,null}
  attention: ${sized:8,${by_resolution:8,16},${by_resolution:8,32},${by_resolution:null,32,64}}
init: ${sized:orthogonal,orthogonal,orthogonal,${by_resolution:normal,orthogonal}}
d_steps: ${sized:1,1,1,${by_resolution:4,1}}
lr:
  generator: ${sized:8e-3,1e-3,1e-4,${by_resolution:2e-4,1e-4}}
  discriminator: ${sized:2e-3,1e-3,4e-4,${by_resolution:2e-4,4e-4}}
betas: ${sized:[0.0,0.99],[0.0,0.99],[0.0,0.99],[0.0,0.999]}
attached: ${sized:[ema],[diffaug,ema],[diffaug,ema],[ema]}
ema:
  decay: ${sized:0.999,0.999,0.999,0.9999}
recipe:
  batch_size: ${sized:8,8,32,${by_resolution:50,2048}}
  steps: ${sized:20,null,null,${by_resolution:125000,150000}}
fq:  # at size=paper, FQ-GAN's settings for this host
  layers: ${sized:[1,2],[2],[2,3],${by_resolution:[0,1,2,3],[2],[0,1,2,3]}}
  decay: ${sized:0.8,0.8,0.8,${by_resolution:0.8,0.7,0.8}}
  weight: ${sized:0.1,1.0,1.0,${by_resolution:1.0,0.5,15.0}}
