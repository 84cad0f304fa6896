defaults:
  - command
  - _self_

run: null  # a run folder, a checkpoint, an export, a published file, or hf://OWNER/REPO[/FILE]
out: null  # a folder; by default a new one under outputs/
overwrite: false
onnx: true
training_data: false  # true includes the training maps that a painter samples from, and the photos that sims pastes from
trust: []

hydra:
  job:
    name: export
  help:
    header: Write a run's inference weights as safetensors and ONNX, with a model card.
    footer: python -m ganzoo.export run=outputs/RUN out=exported
