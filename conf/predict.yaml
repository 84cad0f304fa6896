defaults:
  - command
  - _self_

run: null
input: null  # an image, a folder or a zip
out: null  # a folder; by default a new one under outputs/
overwrite: false
device: auto
trust: []

hydra:
  job:
    name: predict
  help:
    header: Encode and reconstruct an image, a folder or a zip, with a run that has an encoder.
    footer: python -m ganzoo.predict run=outputs/RUN input=photos out=reconstructed
