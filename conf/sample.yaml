defaults:
  - command
  - _self_

run: null  # a run folder or a checkpoint
n: 64
out: null  # a folder, a .zip, or a .png for one grid; by default a new folder under outputs/
overwrite: false
seed: 0
label: null  # one class, by name or index
truncation: null  # keep latents within this many standard deviations: cleaner pictures, less variety
device: auto
trust: []

hydra:
  job:
    name: sample
  help:
    header: Draw n images from a run, into a folder, a .zip, or a .png for one grid.
    footer: python -m ganzoo.sample run=outputs/RUN n=100 out=samples.zip
