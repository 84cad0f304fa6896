# DINOv2-S, which was trained without ImageNet's labels.
defaults:
  - /family/scores@_here_
  - _self_

name: dinov2
