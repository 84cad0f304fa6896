# BigGAN with feature quantisation in its discriminator (Zhao et al. 2020).
defaults:
  - biggan
  - _self_

name: fqgan
kind: fqgan

sizes:
  tiny:
    attached: [fq, ema]
  small:
    attached: [fq, diffaug, ema]
  medium:
    attached: [fq, diffaug, ema]
  paper:
    attached: [fq, ema]
