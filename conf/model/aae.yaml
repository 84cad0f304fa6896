# An autoencoder whose codes must pass for noise, with no critic of its images (Makhzani et al. 2015).
defaults:
  - /family/latent@_here_
  - /family/autoencoder@_here_
  - _self_

name: aae
d_steps: 1
d_every: 1
shared_pass: true
attached: ${sized:[ema],[ema],[ema],[]}
codes:
  weight: 0.2
perceptual:
  network: ${sized:pixels,resnet18.a1_in1k,resnet18.a1_in1k,pixels}
  layers: ${sized:[],[0.5,0.5,1.0],[0.5,0.5,1.0],[]}
