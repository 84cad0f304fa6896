# @package _global_
# Our best recipe for a few minutes on any folder. Its rates and its moving average follow the budget.
defaults:
  - override /model: vaegan
  - override /metrics: dinov2  # it trains on ImageNet features, which would flatter it under Inception
  - _self_

model:
  recipe:
    minutes: 5  # a GPU, on which size is medium, spends them on 128 px and wider networks

sizes:
  tiny:
    model: {recipe: {minutes: null}}
  paper:
    model: {recipe: {minutes: null}}
