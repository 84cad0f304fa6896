# Small photos in ten classes, through torchvision.
defaults:
  - /family/images@_here_
  - _self_

name: cifar10
reader: cifar10
resolution: 32
