# Translates with attention maps and a learned mix of instance and layer norm (Kim et al. 2020, U-GAT-IT).
defaults:
  - /family/translate@_here_
  - _self_

name: ugatit
kind: ugatit
generator:
  kind: attentive
  light: true
  original: false  # the authors' padding by reflection, and their unbiased variances
discriminator:
  kind: attentive
  original: ${model.generator.original}
weight_decay: 1e-4
fq:  # FQ-GAN's settings for this host, in the global discriminator
  layers: [1, 2, 3]
  codes: [64, 128, 128]
  decay: 0.85
  weight: 2.0

# `discriminator.depth`: halvings in the local one; the global one has two more
# `loss_weight`: the paper adds its four adversarial losses, and we average them
sizes:
  tiny:
    discriminator: {width: 4, max_width: 16, depth: 1}
    loss_weight: 1.0
    identity: {weight: 1.0}
    cam: {weight: 1.0}
    lr: {generator: 4e-3, discriminator: 4e-3}
    recipe: {steps: 20}
  small:
    discriminator: {width: 16, max_width: 64, depth: 2}
    loss_weight: 1.0
    identity: {weight: 1.0}
    cam: {weight: 1.0}
    lr: {generator: 5e-4, discriminator: 1e-3}
    recipe: {steps: null}
  medium:
    discriminator: {width: 32, max_width: 512, depth: 3}
    loss_weight: 4.0
    identity: {weight: 10.0}
    cam: {weight: 1000.0}
    lr: {generator: 1e-4, discriminator: 1e-4}
    recipe: {steps: null}
  paper:
    generator: {light: false, original: true}
    discriminator: {width: 64, max_width: 2048, depth: 3}
    loss_weight: 4.0
    identity: {weight: 10.0}
    cam: {weight: 1000.0}
    lr: {generator: 1e-4, discriminator: 1e-4}
    recipe: {steps: 1000000}
