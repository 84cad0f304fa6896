# @package _global_
# Our best recipe for a few minutes on any folder.
defaults:
  - override /model: dcgan
  - _self_
