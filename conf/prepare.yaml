defaults:
  - command
  - _self_
  - data: orchard

out: null  # a folder for manifest.json, the contact sheet and for every image as the models will see it
overwrite: false

detector: null  # a run of model=ssd, or coco for a detector from the hub; then give one or more of the next three
crop: null  # write each object of these classes, joined by +, as a picture of its own; all means every class
drop: null  # leave out photos that show any of these classes
label: false  # write the detector's boxes too, as a model-labelled set for data=boxes or data.extra
confidence: null  # the least score that counts; by default 0.4 for a run and 0.9 for coco
margin: 0.05  # round a crop, as a share of the object's size
device: auto

paste: null  # write this many training photos, each with one more of the training defects blended in
onto: null  # clean photos to paste onto; by default the training photos
format: null  # of that set: masks, coco or yolo
seed: 0

hydra:
  job:
    name: prepare
  help:
    header: Check and cache a data set, report its problems and draw a contact sheet; or filter it with a detector.
    footer: python -m ganzoo.prepare data=folder data.root=~/photos data.resolution=128
