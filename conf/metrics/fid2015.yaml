# The 2015 Inception: the only one whose FID is comparable with published FID.
defaults:
  - /family/scores@_here_
  - _self_

name: fid2015
