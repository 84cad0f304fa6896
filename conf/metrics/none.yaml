# No scores.
defaults:
  - /family/scores@_here_
  - _self_

name: none
