defaults:
  - command
  - _self_

run: null  # a run folder, a checkpoint, an export, a published file, or hf://OWNER/REPO[/FILE]
n: 64
per_class: null  # in place of n: this many of each class, in a folder for each
keep: null  # a share, such as 0.5: more are drawn, and those that are most like the training photos are written
out: null  # a folder, a .zip, a .png for one grid, or a .gif that walks through the latents; by default a new folder under outputs/
overwrite: false
seed: 0
label: null  # one class, by name or index
truncation: null  # cleaner pictures, less variety: the most standard deviations of a latent, or a StyleGAN's ψ; for many small models keep= does more
mix: null  # true makes a StyleGAN's grid one of style mixing: each row has coarse styles, and each column fine ones
format: null  # of a painter's labelled set: masks, coco or yolo
onto: null  # for a run of experiment=defects: clean photos to add defects to; by default its training photos
paste: null  # for such a run: the share of defects that are pasted copies of real ones, and not painted
frames: 96  # of a .gif
device: auto
trust: []

hydra:
  job:
    name: sample
  help:
    header: Draw n images from a run, into a folder, a .zip, a .png for one grid, or a .gif.
    footer: python -m ganzoo.sample run=outputs/RUN n=100 out=samples.zip
