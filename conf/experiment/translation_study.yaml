# @package _global_
# UNIT, CycleGAN, U-GAT-IT and FQ-U-GAT-IT at equal time. Give data=domains data.a=PATH data.b=PATH.
defaults:
  - override /model: cyclegan
  - _self_

seeds: [0, 1, 2]
stages:
  unit: [model=unit]
  cyclegan: [model=cyclegan]
  ugatit: [model=ugatit]
  ugatit_fq: [model=ugatit, add=fq]
