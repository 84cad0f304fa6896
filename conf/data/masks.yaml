# Photos with masks: images/ and masks/ in data.root, optionally under train/ and val/.
defaults:
  - /family/images@_here_
  - _self_

name: masks
reader: masks
labels: null  # [name,…] in order of value, or {name:value,…} with numbers or colours; by default, what the masks hold
void: null  # the value or colour of pixels that have no label
defects: null  # labels that sample may move about; by default any called defect, rot, mould or mold
