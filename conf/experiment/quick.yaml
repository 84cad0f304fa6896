# @package _global_
# Our best recipe for a few minutes on any folder. Its rates and its moving average follow the budget.
defaults:
  - override /model: vaegan
  - _self_

model:
  recipe:
    minutes: ${sized:null,5,5,null}  # a GPU, on which size is medium, spends them on 128 px and wider networks
