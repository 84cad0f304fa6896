# What all image sets share. `reader` is the code that finds the images.
root: null
resolution: ${oc.select:model.recipe.resolution,64}  # a side, or width by height, such as 256x128; with crop, also native
crop: null  # train on squares of this side, which are cut at random from the photos at that resolution
pyramid: ${oc.select:model.recipe.pyramid,false}  # true trains on crops round objects, at several scales; auto does if they are small
batch_size: ${oc.select:model.recipe.batch_size,16}  # over all devices
channels: 3
fit: ${oc.select:model.recipe.fit,crop}  # the centre; or pad, with white; or stretch
classes: false  # true conditions the model on each image's first folder or described class, leaf on its deepest, and one on a single class
balance: true  # with classes: show each as often as any other, however few photos it has
keep: null  # [name,…] of the folders, at any depth, that are the classes; the rest is left out
format: null  # coco, voc, yolo, labelme, cvat, createml, csv, masks or folders, where a set holds more than one
images: null  # where the photos, the annotation files and the masks are, if the set leaves that open:
annotations: null  # each is a path or a pattern below root, or a list of them
masks: null
resplit: false  # true ignores the set's own train, val and test splits
holdout: false  # true scores a noise-to-image model on photos that it never saw: the set's validation split, or a fifth
fold: null  # for cross-validation: [2,5] validates on the second of five parts of the training and validation photos
near_copies: true  # whether to look for near-copies, and keep them on one side of every split
flip: ${oc.select:model.recipe.flip,false}
photometric: false  # sharpness 2, brightness 0.8 and contrast 0.8, each on half of the images
color: ${oc.select:model.recipe.color,0.0}  # the strength of random brightness, saturation and contrast, up to 1
zoom: ${oc.select:model.recipe.zoom,[1.0,1.0]}  # with masks or boxes: the range of random zooms
turn: ${oc.select:model.recipe.turn,0.0}  # with masks: random turns of up to this many degrees
backdrop: ${oc.select:model.recipe.backdrop,0.0}  # with masks: the share of images whose background is replaced
limit: null  # train on no more than this many of the images
extra: null  # a second set, such as generated images, that is mixed into training and never into validation
extra_share: 0.3  # of each batch
options: {}
