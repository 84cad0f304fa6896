# Any folder tree or zip of images, given as data.root.
defaults:
  - /family/images@_here_
  - _self_

name: folder
reader: folder
