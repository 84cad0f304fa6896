# What the painters that have a discriminator share.
defaults:
  - paint
  - adversary
  - _self_

discriminator:
  kind: patch
  scales: 2
  depth: ${sized:2,2,3,3}
  width: ${sized:4,24,64,64}
  max_width: ${sized:16,96,512,512}
  spectral: true
  norm: ${sized:null,null,instance,instance}
  attention: null
matching:  # of the discriminator's features on painting and photo
  weight: ${sized:2.0,5.0,10.0,10.0}
lr:
  discriminator: ${sized:2e-3,1e-3,4e-4,4e-4}
betas: ${sized:[0.0,0.99],[0.0,0.99],[0.0,0.9],[0.0,0.9]}
