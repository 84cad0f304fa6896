# Photos with boxes in data.root, as Pascal VOC, COCO or YOLO.
defaults:
  - /family/images@_here_
  - _self_

name: boxes
reader: boxes
