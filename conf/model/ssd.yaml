# Detects objects in one pass, from default boxes on several maps (Liu et al. 2016).
defaults:
  - /family/supervised@_here_
  - _self_

# size=paper is SSD300, on VGG-16.
name: ssd
family: detect
neck: ${sized:16,96,256,null}  # the width of the top-down path over the backbone's maps; null means the paper's VGG
fitted_boxes: ${sized:6,9,12,null}  # how many box sizes are fitted to the data; null means the paper's
recipe:
  resolution: ${sized:64,256,512,300}
  fit: stretch
  zoom: ${sized:[0.8,1.3],[0.75,1.4],[0.5,2.0],[0.3,3.0]}
