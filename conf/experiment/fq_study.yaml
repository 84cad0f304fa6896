# @package _global_
# Feature quantisation off and in both modes in its four hosts, and its size, decay and place in BigGAN.
defaults:
  - override /model: biggan
  - _self_

study:
  fq: [model=biggan, add=fq]  # what the later stages vary
  domains: [data=orchard]  # U-GAT-IT's data; for your own, [data=domains,data.a=PATH,data.b=PATH]
data:
  holdout: true
seeds: [0, 1, 2]
report: [baseline=biggan+stylegan+stylegan2+ugatit]
stages:
  biggan: [model=biggan]
  biggan_fq: ["${study.fq}"]
  stylegan: [model=stylegan]
  stylegan_fq: [model=stylegan, add=fq]
  stylegan_passed_on: [model=stylegan, add=fq, model.fq.mode=quantize]
  stylegan2: [model=stylegan2]
  stylegan2_fq: [model=stylegan2, add=fq]
  stylegan2_passed_on: [model=stylegan2, add=fq, model.fq.mode=quantize]
  ugatit: [model=ugatit, data.root=null, "${study.domains}"]
  ugatit_fq: [model=ugatit, add=fq, data.root=null, "${study.domains}"]
  ugatit_passed_on: [model=ugatit, add=fq, model.fq.mode=quantize, data.root=null, "${study.domains}"]
  passed_on: ["${study.fq}", model.fq.mode=quantize]
  as_described: ["${study.fq}", model.fq.mode=quantize, model.fq.decay=0.9, model.fq.weight=0.25]
  codes_2: ["${study.fq}", model.fq.codes=2]
  codes_512: ["${study.fq}", model.fq.codes=512]
  decay_99: ["${study.fq}", model.fq.decay=0.99]
  three_layers: ["${study.fq}", "model.fq.layers=[1,2,3]"]
  in_generator: [model=biggan, add=fq+gfq]
