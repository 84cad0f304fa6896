# @package _global_
# Every noise-to-image model at equal time, scored by DINOv2.
defaults:
  - override /model: dcgan
  - override /data: motorbike
  - override /metrics: dinov2
  - _self_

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
