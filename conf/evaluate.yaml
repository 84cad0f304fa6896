defaults:
  - command
  - metrics: inception
  - _self_

run: null
real: null  # a folder, a zip, or an .npz of images or of FID statistics; for a run, by default its training data
fake: null  # a folder, a zip, or an .npz of images
out: null  # a JSON file for the scores and their protocol
seed: 0
data:
  root: null  # where a run's data is now, if it has moved
  resolution: null  # by default the fakes' size
  fit: null  # crop or pad; by default the run's, or else crop
metrics:  # by default the run's counts, or all images up to 50,000
  samples: null
  reference: null
device: auto
trust: []

hydra:
  job:
    name: evaluate
  help:
    header: Score run=RUN, or the images in fake=PATH against those in real=PATH.
    footer: python -m ganzoo.evaluate run=outputs/RUN metrics=dinov2 out=scores.json
