# What the GANs that have a generator of kind conv share.
defaults:
  - gan
  - _self_

gfq:  # feature quantisation in the generator
  layers: [1]
  decay: 0.8
  weight: 0.25

sizes:
  tiny:
    gfq: {codes: 16}
  small:
    gfq: {codes: 64}
  medium:
    gfq: {codes: 256}
  paper:
    gfq: {codes: 1024}
