# Inception v3 with torchvision's weights.
defaults:
  - /family/scores@_here_
  - _self_

name: inception
