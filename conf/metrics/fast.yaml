# ResNet-18 at 96 px, for curves on a CPU.
defaults:
  - /family/scores@_here_
  - _self_

name: fast
