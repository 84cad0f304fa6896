# Translates between two sets of photos, held to them by the way back (Zhu et al. 2017).
defaults:
  - /family/translate@_here_
  - _self_

name: cyclegan
generator:
  kind: cycle
  depth: ${sized:1,2,6,${by_resolution:6,6,6,9}}
  transposed: ${sized:false,false,false,true}  # or else it enlarges by resizing
discriminator:
  kind: patch
  scales: 1
  spectral: ${sized:true,true,false,false}
  norm: ${sized:null,null,instance,instance}
  biases: true
