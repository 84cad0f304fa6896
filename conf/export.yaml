defaults:
  - command
  - _self_

run: null  # a run folder or a checkpoint
out: null  # a folder; by default a new one under outputs/
overwrite: false
onnx: true
trust: []

hydra:
  job:
    name: export
  help:
    header: Write a run's inference weights as safetensors and ONNX, with a model card.
    footer: python -m ganzoo.export run=outputs/RUN out=exported
