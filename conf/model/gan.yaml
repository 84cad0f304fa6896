# The original GAN, fully connected (Goodfellow et al. 2014).
defaults:
  - /family/gan@_here_
  - _self_

name: gan
latent:
  size: ${sized:16,64,100,100}
  kind: ${sized:normal,normal,normal,uniform}
generator:
  kind: mlp
  width: ${sized:32,512,1024,256}
  depth: ${sized:1,2,3,1}
discriminator:
  kind: mlp
  width: ${sized:32,256,1024,256}
  depth: ${sized:1,2,3,1}
  slope: ${sized:0.2,0.2,0.2,0.0}
  spectral: false
loss: nonsaturating
lr:
  generator: ${sized:2e-3,1e-3,2e-4,2e-4}
  discriminator: ${sized:2e-3,1e-3,2e-4,2e-4}
betas: ${sized:[0.5,0.999],[0.5,0.999],[0.5,0.999],[0.9,0.999]}
attached: ${sized:[ema],[r1,ema],[r1,ema],[]}
r1:
  weight: 1.0
  every: 4
fq:
  layers: [0]
recipe:
  resolution: ${sized:32,64,128,32}
  mnist_resolution: 28
  batch_size: ${sized:8,64,64,32}
