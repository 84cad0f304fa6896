# Translates through one space of codes that both domains share (Liu et al. 2017).
defaults:
  - /family/translate@_here_
  - _self_

name: unit
kind: unit
generator:
  kind: shared_code
  tied: true  # whether the two domains share their innermost blocks
discriminator:
  kind: patch
energy:  # of the codes
  weight: 0.01
weight_decay: 1e-4

# `generator.noise`: that is added to the codes in training
# `loss_weight`: the paper adds its scales' losses, and we average them
# `identity`: the reconstruction within a domain
sizes:
  tiny:
    generator: {noise: 0.3}
    discriminator: {scales: 2, spectral: true}
    loss_weight: 1.0
    identity: {weight: 2.0}
    lr: {generator: 4e-3, discriminator: 4e-3}
    recipe: {steps: 20}
  small:
    generator: {noise: 0.3}
    discriminator: {scales: 2, spectral: true}
    loss_weight: 1.0
    identity: {weight: 2.0}
    lr: {generator: 5e-4, discriminator: 1e-3}
    recipe: {steps: null}
  medium:
    generator: {noise: 1.0}
    discriminator: {scales: 3, spectral: false}
    loss_weight: 3.0
    identity: {weight: 10.0}
    lr: {generator: 1e-4, discriminator: 1e-4}
    recipe: {steps: null}
  paper:
    generator: {noise: 1.0}
    discriminator: {scales: 3, spectral: false}
    loss_weight: 3.0
    identity: {weight: 10.0}
    lr: {generator: 1e-4, discriminator: 1e-4}
    recipe: {steps: 1000000}
