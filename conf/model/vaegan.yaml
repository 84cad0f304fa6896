# A variational autoencoder against Projected GAN's discriminator: the best in a short run (after Larsen et al. 2016).
defaults:
  - projected
  - _self_

name: vaegan
latent:
  size: ${sized:8,24,64,128}
generator:
  kind: conv
  blocks: plain
  width: ${sized:4,${by_resolution:48,24,12,8},48,64}
  max_width: ${sized:16,128,512,1024}
  spectral: false
discriminator:
  network: ${sized:pixels,resnet18.a1_in1k,resnet18.a1_in1k,resnet18.a1_in1k}
  depth: ${sized:3,3,4,5}
  levels: ${sized:2,2,3,4}
  side: ${sized:32,64,128,224}
  max_width: ${sized:16,64,256,512}
  pixels: ${sized:8,16,32,32}
  norm: null
encoder:
  resolution: ${sized:32,32,64,128}  # it sees images at no more than this
  trunk:
    kind: conv
    blocks: plain
    width: ${sized:4,16,32,64}
    max_width: ${sized:16,64,256,512}
    norm: layer
  width: 128
  depth: 0
  stochastic: true
likeness:  # of reconstructions to their photos, in the discriminator's frozen features
  weight: 6.0
  pixels: 0.67
kl:
  weight: 0.01
lr:
  generator: ${sized:8e-3,3e-3,1e-3,5e-4}
  encoder: ${sized:2e-3,2e-3,5e-4,2e-4}
  discriminator: ${sized:4e-3,5e-3,2e-3,1e-3}
lr_decay: 0.5
shared_pass: true
diffaug:
  color: 0.3
  translation: 0.5
  cutout: 0.0
