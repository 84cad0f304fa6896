# @package _global_
# Does generated data help a detector? minutes= is the generator's budget, and steps= each detector's.
defaults:
  - override /model: sygan
  - override /data: fruit
  - _self_

study:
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

# study.resolution is the detector's.
sizes:
  tiny:
    study:
      minutes: ${either:${minutes},0.02}
      steps: ${either:${steps},5}
      samples: 16
      resolution: 64
  small:
    study:
      minutes: ${either:${minutes},5}
      steps: ${either:${steps},400}
      samples: 1000
      resolution: 128
  medium:
    study:
      minutes: ${either:${minutes},180}
      steps: ${either:${steps},10000}
      samples: 5000
      resolution: 256
  paper:
    study:
      minutes: ${either:${minutes},1440}
      steps: ${either:${steps},120000}
      samples: 20000
      resolution: 300
