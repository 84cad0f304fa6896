defaults:
  - command
  - _self_

run: null
input: null  # an image, a folder or a zip
out: null  # a folder; by default a new one under outputs/
overwrite: false
seed: 0  # painters: the style
style: null  # painters with an encoder: a photo, or a folder of one per map, to take the style from
instances: null  # painters that are shown edges: a map that numbers the objects, or a folder of one per map
photo: null  # painters: the photo to edit, or a folder of them; input is then its edited map
before: null  # with photo: its map before the edit, or a run of model=unet to read that
confidence: null  # detectors: the least score that is drawn; by default 0.4
to: null  # translators: the domain to translate into, as a, b or its name; by default b
steps: null  # generators with no encoder: how long to search for each image; by default 150
device: auto
trust: []

hydra:
  job:
    name: predict
  help:
    header: Do a run's job on an image, a folder or a zip, which is to reconstruct, paint, edit, translate, segment or detect.
    footer: python -m ganzoo.predict run=outputs/RUN input=photos out=reconstructed
