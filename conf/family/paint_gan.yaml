# What the painters that have a discriminator share.
defaults:
  - paint
  - adversary
  - _self_

discriminator:
  kind: patch
  scales: 2
  spectral: true
  attention: null

# `matching`: of the discriminator's features on painting and photo
sizes:
  tiny:
    discriminator: {depth: 2, width: 4, max_width: 16, norm: null}
    matching: {weight: 2.0}
    lr: {discriminator: 2e-3}
    betas: [0.0, 0.99]
  small:
    discriminator: {depth: 2, width: 24, max_width: 96, norm: null}
    matching: {weight: 5.0}
    lr: {discriminator: 1e-3}
    betas: [0.0, 0.99]
  medium:
    discriminator: {depth: 3, width: 64, max_width: 512, norm: instance}
    matching: {weight: 10.0}
    lr: {discriminator: 4e-4}
    betas: [0.0, 0.9]
  paper:
    discriminator: {depth: 3, width: 64, max_width: 512, norm: instance}
    matching: {weight: 10.0}
    lr: {discriminator: 4e-4}
    betas: [0.0, 0.9]
