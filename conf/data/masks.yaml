# Photos in data.root with mask files, or with COCO, YOLO, LabelMe or CVAT polygons.
defaults:
  - /family/images@_here_
  - _self_

name: masks
reader: masks
labels: null  # [name,…] in order of value, or {name:value,…} with numbers or colours; by default, what the masks hold
instances: false  # true if a mask's values number its objects
void: null  # the values or colours of pixels that have no label
defects: null  # labels that sample may move about; by default any called defect, rot, mould or mold
