defaults:
  - sagan
  - _self_

name: mine
generator:
  _target_: own_networks.Generator
  hidden: 24
