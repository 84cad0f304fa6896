# @package _global_
# BigBiGAN with and without consistency regularisation, at equal time.
defaults:
  - override /model: bigbigan
  - override /data: motorbike
  - _self_

data:
  holdout: true
seeds: [0, 1, 2]
report: [baseline=no_cr]
stages:
  no_cr: [drop=cr]
  cr: [add=cr]
