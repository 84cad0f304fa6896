# @package _global_
# Does more data help? It compares stronger augmentation, pasted defects and a GAN's pictures with real photos alone.
defaults:
  - override /model: sygan
  - override /data: fruit
  - override /metrics: dinov2  # the features that a probe reads
  - _self_

data:
  extra_share: 0.5

study:
  judge: auto  # ssd, unet or probe; auto is ssd for labelled photos, and a linear probe for class folders
  arms: [augmented, pasted, generated, both]  # beside the real photos alone; data.extra adds a set of your own
  repeats: 3  # each has its own seed and its own generator
  cross_validate: auto  # whether each repeat validates on another part; auto does if there are few validation photos
  minutes: ${minutes}  # if it is given, the generator's budget in place of generator_steps
  augmentation: [data.color=0.8, data.photometric=true, "data.zoom=[0.55,1.8]"]  # the stronger one, for ssd and unet
  judge_overrides: null  # such as [data.resolution=128]
  generator_overrides: null

# `study.steps`: of each ssd or unet, which steps= sets too
# `study.samples`: the pictures in each added set
sizes:
  tiny:
    study: {steps: "${either:${steps},5}", generator_steps: 5, samples: 16}
  small:
    study: {steps: "${either:${steps},600}", generator_steps: 500, samples: 500}
  medium:
    study: {steps: "${either:${steps},5000}", generator_steps: 20000, samples: 5000}
  paper:
    study: {steps: "${either:${steps},120000}", generator_steps: 100000, samples: 20000}
