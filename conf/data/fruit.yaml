# Your fruit photos with masks in $GANZOO_DATA/fruit: background, fruit and defect, or finer labels.
defaults:
  - masks
  - _self_

name: fruit
reader: fruit
options:
  hints:  # names for masks that have just these colours, or else just the values 0, 1 and 2
    background: black
    fruit: red
    defect: blue
