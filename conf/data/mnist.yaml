# Handwritten digits, through torchvision.
defaults:
  - /family/images@_here_
  - _self_

name: mnist
reader: mnist
resolution: ${oc.select:model.recipe.mnist_resolution,32}
channels: 1
flip: false
