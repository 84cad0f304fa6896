defaults:
  - command
  - _self_

models: bigbigan+stylegan2+sygan+cyclegan+unet+ssd  # joined by +, or all
device: auto
size: auto  # of the models that are compared and timed; auto is medium with CUDA and small without
seconds: 4  # for which each model is timed
compile: false  # true times them through torch.compile
ranks: auto  # true also trains on two ranks; auto does if there are two GPUs

hydra:
  job:
    name: check
  help:
    header: Check that this machine trains each family of models correctly, and report their speed and memory.
    footer: python -m ganzoo.check
