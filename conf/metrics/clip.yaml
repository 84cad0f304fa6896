# CLIP ViT-B/16, a second opinion from a network that no model here trains on.
defaults:
  - /family/scores@_here_
  - _self_

name: clip
