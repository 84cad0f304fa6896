# Built in and synthetic: shaded fruit with rot and mould, with classes, label maps and boxes.
defaults:
  - /family/images@_here_
  - _self_

name: orchard
reader: orchard
options:
  count: ${sized:64,1000,10000,10000}
  seed: 0
