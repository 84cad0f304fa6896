# Styles that modulate the convolutions, with lazy R1 and path length (Karras et al. 2020).
defaults:
  - /family/gan@_here_
  - _self_

# `width` is the count of channels at the image's own side. It doubles at each smaller side, up to `max_width`.
name: stylegan2
latent:
  size: ${sized:16,64,512,512}
generator:
  kind: modulated
  width: ${sized:4,${by_resolution:16,8,4},${by_resolution:256,128,64,32,16,8},${by_resolution:512,512,256,128,64,32}}
  max_width: ${sized:16,48,256,512}
  mapping: ${sized:1,2,2,8}
  mixing: ${sized:0.5,0.0,0.9,0.9}
discriminator:
  kind: modulated
  plain: ${sized:false,true,false,false}  # DCGAN's blocks with spectral norm, which learn more in a CPU's few minutes
  width: ${sized:${model.generator.width},${by_resolution:32,16},${model.generator.width},${model.generator.width}}
  max_width: ${sized:${model.generator.max_width},128,${model.generator.max_width},${model.generator.max_width}}
  residual: ${sized:true,false,true,true}
loss: nonsaturating
lr:
  generator: ${sized:2e-2,1e-2,2.5e-3,2e-3}
  discriminator: ${sized:1e-2,1e-3,2.5e-3,2e-3}
betas: [0.0, 0.99]
lr_decay: ${sized:0.0,0.5,0.0,0.0}
attached: ${sized:[r1,pl,ema],[r1,diffaug,ema],[r1,pl,ada,ema],[r1,pl,ema]}
r1:
  every: 16
pl:  # path length
  weight: ${sized:0.1,2.0,2.0,2.0}
  every: 4
fq:  # FQ-GAN's settings for this host: the blocks that take 32 and 16 px
  layers: [-3, -2]
  codes: 128
  weight: 0.25
diffaug:
  translation: ${sized:1.0,0.0,1.0,1.0}
recipe:
  batch_size: ${sized:8,8,32,32}
  steps: ${sized:20,null,null,780000}
