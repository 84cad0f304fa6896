# BigGAN with feature quantisation in its discriminator (Zhao et al. 2020).
defaults:
  - biggan
  - _self_

name: fqgan
attached: ${sized:[fq,ema],[fq,diffaug,ema],[fq,diffaug,ema],[fq,ema]}
