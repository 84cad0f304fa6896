# Paints and edits from label maps: SPADE, YLG's sparse attention, and an encoder of styles.
defaults:
  - gaugan
  - _self_

name: sygan
ylg: true  # false takes the attention out of both networks
generator:
  attention: ${sized:${by_resolution:16,16,16,32,64,128},${by_resolution:16,16,16,16,32,64},32,32}
discriminator:
  attention: ${sized:${by_resolution:8,16,32,64,128,256},${by_resolution:8,16,32,64,128,256},${by_resolution:8,16,32,32,64,128},${by_resolution:8,16,32,32,64,128}}
encoder:
  resolution: ${sized:32,32,128,256}  # it sees photos at no more than this
  trunk:
    kind: conv
    blocks: plain
    width: ${sized:4,16,32,64}
    max_width: ${sized:16,64,256,512}
    norm: ${sized:null,null,layer,layer}
    spectral: ${sized:false,false,true,true}
  width: 256
  depth: 0
kl:
  weight: 0.05
lr:
  encoder: ${sized:2e-3,1e-3,1e-4,1e-4}
