# What the painters that have a discriminator share.
defaults:
  - paint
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
loss: hinge
d_steps: 1
shared_pass: ${sized:true,true,true,false}
matching:  # of the discriminator's features on painting and photo
  weight: ${sized:2.0,5.0,10.0,10.0}
lr:
  discriminator: ${sized:2e-3,1e-3,4e-4,4e-4}
betas: ${sized:[0.0,0.99],[0.0,0.99],[0.0,0.9],[0.0,0.9]}

gp:
  weight: 10.0
  every: 1
r1:
  weight: ${by_resolution:0.01,0.05,0.1,0.5,2.0,10.0}
  every: 1
fq:
  layers: [-2]
  codes: ${sized:16,64,256,1024}
  decay: 0.8
  weight: 1.0
  mode: loss
diffaug:
  color: ${sized:1.0,0.3,1.0,1.0}
  translation: ${sized:1.0,0.5,1.0,1.0}
  cutout: ${sized:1.0,0.0,1.0,1.0}
