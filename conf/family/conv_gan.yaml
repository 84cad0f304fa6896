# What the GANs that have a generator of kind conv share.
defaults:
  - gan
  - _self_

gfq:  # feature quantisation in the generator
  layers: [1]
  codes: ${sized:16,64,256,1024}
  decay: 0.8
  weight: 0.25
