# @package _global_
# SYGAN, its three ablations and its four rivals at equal time, at painting and at editing.
defaults:
  - override /model: sygan
  - override /data: fruit
  - _self_

seeds: [0, 1, 2]
report: [baseline=sygan]
stages:
  judge: [model=unet, "data.resolution=${data.resolution}", seed=0]  # one for all seeds, or they could not be pooled
  sygan: [model=sygan, "metrics.judge={judge}"]
  sgan: [model=sygan, model.ylg=false, "metrics.judge={judge}"]
  ygan: [model=sygan, model.spade=false, "metrics.judge={judge}"]
  plain_gan: [model=sygan, model.spade=false, model.ylg=false, "metrics.judge={judge}"]
  gaugan: [model=gaugan, "metrics.judge={judge}"]
  pix2pixhd: [model=pix2pixhd, "metrics.judge={judge}"]
  crn: [model=crn, "metrics.judge={judge}"]
  sims: [model=sims, "metrics.judge={judge}"]
