# @package _global_
# Trains SYGAN on crops round defects, given their surroundings. Its `sample` adds defects to clean photos.
defaults:
  - override /model: sygan
  - override /data: masks
  - _self_

data:
  pyramid: true
  crop: ${model.recipe.crop}  # the networks' settings follow it

model:
  name: sygan
  kind: inpainting
  family: inpaint
  recipe:
    zoom: [0.75, 1.4]
    color: 0.3

sizes:
  tiny:
    model: {recipe: {crop: 32}}
  small:
    model: {recipe: {crop: 64}}
  medium:
    model: {recipe: {crop: 128}}
  paper:
    model: {recipe: {crop: 256}}
