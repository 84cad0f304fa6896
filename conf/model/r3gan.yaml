# A relativistic loss with R1 and R2, on modern bottleneck blocks (Huang et al. 2024).
defaults:
  - /family/gan@_here_
  - _self_

name: r3gan
latent:
  size: ${sized:16,64,64,64}
generator:
  kind: r3
  width: ${sized:4,${by_resolution:16,8,4},${by_resolution:192,96,48,24},${by_resolution:768,384,192,96,48,24}}
  max_width: ${sized:16,64,384,768}
  depth: ${sized:1,1,2,2}  # blocks at each side
  group: ${sized:32,32,16,16}  # channels in each group of the grouped convolutions
discriminator:
  kind: r3
  plain: ${sized:false,true,false,false}  # DCGAN's blocks with spectral norm, which learn more in a CPU's few minutes
  width: ${sized:${model.generator.width},${by_resolution:32,16},${model.generator.width},${model.generator.width}}
  max_width: ${sized:${model.generator.max_width},128,${model.generator.max_width},${model.generator.max_width}}
  depth: ${model.generator.depth}
  group: ${model.generator.group}
loss: relativistic
lr:
  generator: ${sized:4e-3,1e-3,2e-4,2e-4}
  discriminator: ${sized:4e-3,1e-3,2e-4,2e-4}
betas: [0.0, 0.95]
lr_decay: ${sized:0.0,0.5,0.9,0.9}
attached: ${sized:[r1,r2,ema],[r1,r2,diffaug,ema],[r1,r2,ada,ema],[r1,r2,ada,ema]}
r1:
  weight: ${sized:1.0,0.05,${by_resolution:0.05,2.0,15.0,150.0},${by_resolution:0.05,2.0,15.0,150.0}}
  every: ${sized:4,8,1,1}
  final: 0.1
recipe:
  resolution: ${sized:32,64,128,256}
  batch_size: ${sized:8,8,32,${by_resolution:512,256}}
  steps: ${sized:20,null,null,160000}
