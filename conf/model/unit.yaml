# Translates through one space of codes that both domains share (Liu et al. 2017).
defaults:
  - /family/translate@_here_
  - _self_

name: unit
generator:
  kind: shared_code
  tied: true  # whether the two domains share their innermost blocks
  noise: ${sized:0.3,0.3,1.0,1.0}  # that is added to the codes in training
discriminator:
  kind: patch
  scales: ${sized:2,2,3,3}
  spectral: ${sized:true,true,false,false}
loss_weight: ${sized:1.0,1.0,3.0,3.0}  # the paper adds its scales' losses, and we average them
identity:  # the reconstruction within a domain
  weight: ${sized:2.0,2.0,10.0,10.0}
energy:  # of the codes
  weight: 0.01
lr:
  generator: ${sized:4e-3,5e-4,1e-4,1e-4}
  discriminator: ${sized:4e-3,1e-3,1e-4,1e-4}
weight_decay: 1e-4
recipe:
  steps: ${sized:20,null,null,1000000}
