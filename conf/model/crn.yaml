# Paints label maps from coarse to fine, with no discriminator (Chen and Koltun 2017, cascaded refinement).
defaults:
  - /family/paint@_here_
  - _self_

name: crn
generator:
  kind: cascade
  width: ${sized:8,24,128,512}
  max_width: ${sized:16,96,512,1024}
  candidates: ${sized:2,3,9,9}
  losers: ${sized:0.3,0.3,0.05,0.001}  # the share of the loss that falls on all candidates, and not on the best alone
perceptual:
  pixels: 0.3
recipe:
  batch_size: ${sized:4,4,4,1}
