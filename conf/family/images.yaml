# What all image sets share. `reader` is the code that finds the images.
root: null
resolution: ${oc.select:model.recipe.resolution,64}
batch_size: ${oc.select:model.recipe.batch_size,16}  # over all devices
channels: 3
fit: crop  # the centre; or pad, with white
classes: false  # whether subfolders are classes that the model is conditioned on
flip: ${oc.select:model.recipe.flip,false}
photometric: false  # sharpness 2, brightness 0.8 and contrast 0.8, each on half of the images
options: {}
