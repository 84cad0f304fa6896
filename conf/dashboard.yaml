defaults:
  - command
  - metrics: inception
  - _self_

entity: null  # your W&B user or team
project: ganzoo

hydra:
  job:
    name: dashboard
  help:
    header: Save a W&B workspace that is laid out for ganzoo's runs, and print its address.
    footer: python -m ganzoo.dashboard entity=my-team project=ganzoo
