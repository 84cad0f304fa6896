defaults:
  - command
  - _self_
  - data: orchard

out: null  # a folder for the contact sheet and for every image as the models will see it
overwrite: false

hydra:
  job:
    name: prepare
  help:
    header: Check and cache a data set, report its problems and draw a contact sheet.
    footer: python -m ganzoo.prepare data=folder data.root=~/photos data.resolution=128
