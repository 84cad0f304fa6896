# What all image sets share. `reader` is the code that finds the images.
root: null
resolution: ${oc.select:model.recipe.resolution,64}
batch_size: ${oc.select:model.recipe.batch_size,16}  # over all devices
channels: 3
fit: ${oc.select:model.recipe.fit,crop}  # the centre; or pad, with white; or stretch
classes: false  # whether subfolders are classes that the model is conditioned on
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
