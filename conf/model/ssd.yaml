# Detects objects in one pass, from default boxes on several maps (Liu et al. 2016).
defaults:
  - /family/supervised@_here_
  - _self_

# size=paper is SSD300, on VGG-16.
name: ssd
kind: ssd
family: detect
recipe:
  any_resolution: true  # it need not be a power of two
  fit: stretch
boxes: paper  # or torchvision: the default boxes where none are fitted

# `neck`: the width of the top-down path over the backbone's maps; null means the paper's VGG
# `fitted_boxes`: how many box sizes are fitted to the data; null means those that `boxes` names
sizes:
  tiny:
    neck: 16
    fitted_boxes: 6
    recipe: {resolution: 64, zoom: [0.8, 1.3]}
  small:
    neck: 96
    fitted_boxes: 9
    recipe: {resolution: 256, zoom: [0.75, 1.4]}
  medium:
    neck: 256
    fitted_boxes: 12
    recipe: {resolution: 512, zoom: [0.5, 2.0]}
  paper:
    neck: null
    fitted_boxes: null
    recipe: {resolution: 300, zoom: [0.3, 3.0]}
