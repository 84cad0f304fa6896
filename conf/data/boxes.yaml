# Photos with boxes in data.root, as COCO, Pascal VOC, YOLO, LabelMe, CVAT or a table.
defaults:
  - /family/images@_here_
  - _self_

name: boxes
reader: boxes
