# @package _global_
# Every noise-to-image model with its default settings, at equal time, scored by DINOv2 on held-out photos.
defaults:
  - override /model: dcgan
  - override /data: motorbike
  - override /metrics: dinov2
  - _self_

data:
  holdout: true
seeds: [0, 1, 2]
stages:
  gan: [model=gan]
  dcgan: [model=dcgan]
  sagan: [model=sagan]
  ylg: [model=ylg]
  biggan: [model=biggan]
  fqgan: [model=fqgan]
  stylegan: [model=stylegan]
  stylegan2: [model=stylegan2]
  r3gan: [model=r3gan]
  fastgan: [model=fastgan]
  projected: [model=projected]
  bigan: [model=bigan]
  bigbigan: [model=bigbigan]
  alphagan: [model=alphagan]
  aae: [model=aae]
  vaegan: [model=vaegan]
