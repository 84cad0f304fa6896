# What all commands share. Hydra writes no files and sets up no logging: ganzoo does both.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none
  - _self_

hydra:
  output_subdir: null
  run:
    dir: .
