# Paints label maps with an encoder, residual blocks and a decoder (Wang et al. 2018).
defaults:
  - /family/paint_gan@_here_
  - _self_

name: pix2pixhd
generator:
  kind: resnet
  halvings: ${sized:2,3,4,4}
  depth: ${sized:1,3,6,9}
  width: ${sized:4,16,32,64}
  max_width: ${sized:16,96,512,1024}
discriminator:
  spectral: ${sized:true,true,false,false}
loss: least_squares
lr:
  generator: ${sized:4e-3,1e-3,2e-4,2e-4}
  discriminator: ${sized:2e-3,1e-3,2e-4,2e-4}
betas: [0.5, 0.999]
