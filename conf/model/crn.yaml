# Paints label maps from coarse to fine, with no discriminator (Chen and Koltun 2017, cascaded refinement).
defaults:
  - /family/paint@_here_
  - _self_

name: crn
kind: crn
generator:
  kind: cascade
perceptual:
  pixels: 0.3
recipe:
  batch_size: 4

# `generator.losers`: the share of the loss that falls on all candidates, and not on the best alone
sizes:
  tiny:
    generator: {width: 8, max_width: 16, candidates: 2, losers: 0.3}
  small:
    generator: {width: 24, max_width: 96, candidates: 3, losers: 0.3}
  medium:
    generator: {width: 128, max_width: 512, candidates: 9, losers: 0.05}
  paper:
    generator: {width: 512, max_width: 1024, candidates: 9, losers: 0.001}
    recipe: {batch_size: 1}
