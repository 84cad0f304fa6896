# What the noise-to-image models that have a discriminator share.
defaults:
  - latent
  - adversary
  - _self_

recipe:
  search:
    cr: {weight: 4}
lr:
  discriminator: 2e-4
cr:
  weight: 10.0
  flip: true
  shift: 0.125
bcr:
  weight: 10.0
  flip: true
  shift: 0.125
zcr:
  weight: 20.0
  generator_weight: 0.5
  noise: 0.05
