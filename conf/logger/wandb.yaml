# Weights & Biases.
name: wandb
project: ganzoo
entity: null
group: null  # by default, the sweep that the run belongs to
offline: false
