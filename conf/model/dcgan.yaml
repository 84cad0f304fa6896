# Strided and transposed convolutions with BatchNorm (Radford et al. 2016).
defaults:
  - /family/conv_gan@_here_
  - _self_

name: dcgan
latent:
  size: ${sized:16,64,100,100}
generator:
  kind: conv
  blocks: plain
  width: ${sized:4,${by_resolution:32,16},64,64}
  max_width: ${sized:16,128,512,1024}
  spectral: false
  attention: null
discriminator:
  kind: conv
  blocks: plain
  width: ${sized:4,${by_resolution:32,16},64,64}
  max_width: ${sized:16,128,512,1024}
  spectral: false
  attention: null
  norm: batch  # or layer, null
init: normal
loss: nonsaturating
shared_pass: true
lr:
  generator: ${sized:8e-3,6e-4,2e-4,2e-4}
  discriminator: ${sized:2e-3,6e-4,2e-4,2e-4}
betas: [0.5, 0.999]
recipe:
  resolution: ${sized:32,64,128,64}
  batch_size: ${sized:8,16,32,128}
