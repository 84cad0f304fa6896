# Translates with attention maps and a learned mix of instance and layer norm (Kim et al. 2020, U-GAT-IT).
defaults:
  - /family/translate@_here_
  - _self_

name: ugatit
generator:
  kind: attentive
  light: ${sized:true,true,true,false}
discriminator:
  kind: attentive
  width: ${sized:4,16,32,64}
  max_width: ${sized:16,64,512,2048}
  depth: ${sized:1,2,3,3}  # halvings in the local one; the global one has two more
loss_weight: ${sized:1.0,1.0,4.0,4.0}  # the paper adds its four adversarial losses, and we average them
identity:
  weight: ${sized:1.0,1.0,10.0,10.0}
cam:
  weight: ${sized:1.0,1.0,1000.0,1000.0}
lr:
  generator: ${sized:4e-3,5e-4,1e-4,1e-4}
  discriminator: ${sized:4e-3,1e-3,1e-4,1e-4}
weight_decay: 1e-4
fq:  # FQ-GAN's settings for this host, in the global discriminator
  layers: [1, 2, 3]
  codes: [64, 128, 128]
  decay: 0.85
  weight: 2.0
recipe:
  steps: ${sized:20,null,null,1000000}
