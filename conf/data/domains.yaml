# Two sets of photos to translate between: data.a and data.b, or a data.root with trainA/ and trainB/.
defaults:
  - /family/images@_here_
  - _self_

name: domains
reader: domains
a: null
b: null
