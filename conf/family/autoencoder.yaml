# What the models share whose encoder learns by reconstruction, against a critic of its codes.
latent:
  size: ${sized:8,24,64,64}
generator:
  kind: conv
  blocks: plain
  width: ${sized:4,${by_resolution:32,16},64,64}
  max_width: ${sized:16,128,512,1024}
encoder:
  resolution: ${sized:32,32,64,1024}  # it sees images at no more than this
  trunk:
    kind: conv
    blocks: plain
    width: ${sized:4,16,64,64}
    max_width: ${sized:16,128,512,1024}
    norm: layer
  width: 128
  depth: 0
  stochastic: false
critic:
  width: ${sized:32,256,750,750}
  depth: 3
codes:
  weight: 1.0
perceptual:  # the reconstruction loss
  weight: 10.0
  network: pixels  # or a network of timm's
  weights: null  # a local file to use instead of the download
  layers: []
  pixels: 1.0
init: normal
lr:
  generator: ${sized:8e-3,1e-3,5e-4,5e-4}
  encoder: ${sized:2e-3,5e-4,5e-4,5e-4}
  critic: ${sized:4e-3,1e-3,5e-4,5e-4}
betas: [0.5, 0.9]
recipe:
  resolution: ${sized:32,64,128,64}
