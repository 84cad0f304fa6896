# Styles through AdaIN, noise at every layer, and progressive growing (Karras et al. 2019).
defaults:
  - /family/gan@_here_
  - _self_

name: stylegan
growing: ${sized:0.1,0.2,0.2,0.33}  # the share of the schedule after which it is at full size
latent:
  size: ${sized:16,64,512,512}
generator:
  kind: adaptive
  width: ${sized:4,${by_resolution:16,8,4},${by_resolution:256,128,64,32,16,8},${by_resolution:512,256,128,64,32,16}}
  max_width: ${sized:16,64,256,512}
  mapping: ${sized:1,2,2,8}
  mixing: ${sized:0.5,0.0,0.9,0.9}
discriminator:
  kind: growing
  width: ${model.generator.width}
  max_width: ${model.generator.max_width}
loss: nonsaturating
lr:
  generator: ${sized:2e-2,1e-2,2e-3,${by_resolution:1e-3,1e-3,1.5e-3,2e-3,3e-3}}
  discriminator: ${sized:1e-2,1e-2,2e-3,${by_resolution:1e-3,1e-3,1.5e-3,2e-3,3e-3}}
betas: [0.0, 0.99]
attached: ${sized:[r1,ema],[r1,diffaug,ema],[r1,diffaug,ema],[r1,ema]}
r1:
  weight: ${sized:0.01,0.05,${by_resolution:0.01,0.05,0.1,0.5,2.0,10.0},10.0}
  every: ${sized:4,16,16,1}
fq:  # as in stylegan2
  layers: [-3, -2]
  codes: 128
  weight: 0.25
diffaug:
  translation: ${sized:1.0,0.0,1.0,1.0}
recipe:
  batch_size: ${sized:8,8,32,32}
  steps: ${sized:20,null,null,780000}
  schedule_steps: ${sized:null,2000,50000,null}
