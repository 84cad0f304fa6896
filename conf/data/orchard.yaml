# Built in and synthetic: shaded fruit with rot and mould, with classes, label maps and boxes.
defaults:
  - /family/images@_here_
  - _self_

name: orchard
reader: orchard
options:
  seed: 0

sizes:
  tiny:
    options: {count: 64}
  small:
    options: {count: 1000}
  medium:
    options: {count: 10000}
  paper:
    options: {count: 10000}
