# Segments photos: it makes masks, and reads the painters' pictures back (Ronneberger et al. 2015).
defaults:
  - /family/supervised@_here_
  - _self_

name: unet
kind: unet
family: segment
dice: 1.0  # the weight of the Dice loss, beside cross-entropy
least_scale: 0.5  # with data.pyramid, no region is shrunk further to fit a crop; 0 shrinks each until it fits
recipe:
  zoom: [0.8, 1.5]
  turn: 20.0
  backdrop: 0.6

sizes:
  tiny:
    backbone: {stride: 8}
    decoder: {width: 8, max_width: 16}
    recipe: {resolution: 32}
  small:
    backbone: {stride: 16}
    decoder: {width: 12, max_width: 64}
    recipe: {resolution: 128}
  medium:
    backbone: {stride: 32}
    decoder: {width: 32, max_width: 256}
    recipe: {resolution: 256}
  paper:
    backbone: {stride: 16}
    decoder: {width: 64, max_width: 512}
    recipe: {resolution: 256}
