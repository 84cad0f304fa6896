# Your photos in $GANZOO_DATA/motorbike, padded to a square; without them, Caltech-101's.
defaults:
  - /family/images@_here_
  - _self_

name: motorbike
reader: motorbike
fit: pad
