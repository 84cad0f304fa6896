# Residual blocks with self-attention and spectral norm (Zhang et al. 2019).
defaults:
  - /family/conv_gan@_here_
  - _self_

# size=small has DCGAN's plain blocks, which learn more in a CPU's few minutes.
name: sagan
latent:
  size: ${sized:16,64,128,128}
generator:
  kind: conv
  blocks: ${sized:residual,plain,residual,residual}
  width: ${sized:2,${by_resolution:32,16},48,64}
  max_width: ${sized:16,128,512,1024}
  spectral: true
  attention: ${sized:16,16,${by_resolution:16,32},${by_resolution:16,32}}
discriminator:
  kind: conv
  blocks: ${sized:residual,plain,residual,residual}
  width: ${sized:2,${by_resolution:32,16},48,${by_resolution:32,64}}
  max_width: ${sized:16,128,512,1024}
  spectral: true
  attention: ${sized:8,8,${by_resolution:8,32},${by_resolution:8,32}}
init: ${sized:xavier,normal,xavier,xavier}
lr:
  generator: ${sized:8e-3,1.5e-3,1e-4,1e-4}
  discriminator: ${sized:2e-3,7e-4,4e-4,4e-4}
betas: ${sized:[0.0,0.99],[0.0,0.99],[0.0,0.99],[0.0,0.9]}
recipe:
  batch_size: ${sized:8,16,32,256}
  steps: ${sized:20,null,null,1000000}
