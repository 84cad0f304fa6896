# Segments photos: it makes masks, and judges the painters (Ronneberger et al. 2015).
defaults:
  - /family/supervised@_here_
  - _self_

name: unet
family: segment
backbone:
  stride: ${sized:8,16,32,16}
decoder:
  width: ${sized:8,12,32,64}
  max_width: ${sized:16,64,256,512}
dice: 1.0  # the weight of the Dice loss, beside cross-entropy
recipe:
  resolution: ${sized:32,128,256,256}
  zoom: [0.8, 1.5]
  turn: 20.0
  backdrop: 0.6
