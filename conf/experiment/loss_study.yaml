# @package _global_
# A controlled study: SAGAN's networks, rates and augmentation under six objectives, for equal time.
defaults:
  - override /model: sagan
  - override /data: motorbike
  - override /metrics: dinov2
  - _self_

data:
  holdout: true
seeds: [0, 1, 2]
report: [baseline=hinge]
stages:
  hinge: [model.loss=hinge]
  minimax: [model.loss=minimax]
  nonsaturating: [model.loss=nonsaturating]
  least_squares: [model.loss=least_squares]
  wasserstein: [model.loss=wasserstein, add=gp]
  relativistic: [model.loss=relativistic, add=r1+r2]
