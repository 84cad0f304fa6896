# Above `base_resolution`, a model learns its pictures at that size, and an upsampler learns their detail on patches.
upsampling:
  noise: 0.05  # the usual standard deviation of what is added to shrunk real patches
  pixels: 1.2  # these are the weights in the upsampler's loss, in which the adversarial term has 1
  perceptual: 1.8
  consistency: 1.2
  alone: 0.0  # the last share of the schedule, in which it learns on the finished generator and all else rests
upsampler_discriminator:  # conf/model/projected.yaml explains the keys
  network: resnet18.a1_in1k
  weights: null
  depth: 4
  levels: 3
  side: 8
  stage_blocks: null

# `base_resolution`: null trains all networks at the full resolution
# `upsampling.patches`: how many it learns from in a step. They are chosen from one of each photo in the batch
sizes:
  tiny:
    base_resolution: null
    upsampling: {patches: 2}
    upsampler: {width: 8, depth: 1}
    upsampler_discriminator: {network: pixels, depth: 3, levels: 2, width: 4, max_width: 16, pixels: 0}
    lr: {upsampler: 4e-3, upsampler_discriminator: 2e-3}
  small:
    base_resolution: 64
    upsampling: {patches: 2, alone: 0.35}
    upsampler: {width: 40, depth: 3}
    upsampler_discriminator: {width: 32, max_width: 64, pixels: 8, stage_blocks: 1}
    lr: {upsampler: 3e-3, upsampler_discriminator: 3e-3}
  medium:
    base_resolution: 256
    upsampling: {patches: 16}
    upsampler: {width: 64, depth: 8}
    upsampler_discriminator: {width: 64, max_width: 128, pixels: 32}
    lr: {upsampler: 5e-4, upsampler_discriminator: 1e-3}
  paper:
    base_resolution: null
    upsampling: {patches: 16}
    upsampler: {width: 64, depth: 8}
    upsampler_discriminator: {width: 64, max_width: 128, pixels: 32}
    lr: {upsampler: 5e-4, upsampler_discriminator: 1e-3}
