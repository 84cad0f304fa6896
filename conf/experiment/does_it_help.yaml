# @package _global_
# Does generated data help a detector? minutes= is the generator's budget, and steps= each detector's.
defaults:
  - override /model: sygan
  - override /data: fruit
  - _self_

study:
  samples: ${sized:16,1000,5000,20000}
  minutes: ${either:${minutes},${sized:0.02,5,180,1440}}
  steps: ${either:${steps},${sized:5,400,10000,120000}}
  resolution: ${sized:64,128,256,300}  # the detector's
  detector: [model=ssd, minutes=null, "steps=${study.steps}", "schedule_steps=${study.steps}", "data.resolution=${study.resolution}"]

stages:
  generator: [model=sygan, steps=null, "minutes=${study.minutes}"]
  generated: [sample, "run={generator}", "n=${study.samples}", overwrite=true]
  real_0: ["${study.detector}", seed=0]
  mixed_0: ["${study.detector}", seed=0, "data.extra={generated}"]
  real_1: ["${study.detector}", seed=1]
  mixed_1: ["${study.detector}", seed=1, "data.extra={generated}"]
  real_2: ["${study.detector}", seed=2]
  mixed_2: ["${study.detector}", seed=2, "data.extra={generated}"]

contrast:
  without: [real_0, real_1, real_2]
  with: [mixed_0, mixed_1, mixed_2]
