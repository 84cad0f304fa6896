# @package _global_
# Seven generators by MiFID, and what flips, EMA, augmentation, people and three regularisers do to BiGAN.
defaults:
  - override /model: bigan
  - override /data: motorbike
  - _self_

study:
  detector: coco  # or a run of model=ssd
  drop: person
  bigan: [model=bigan, data.flip=true]  # what the last seven stages vary
data:
  holdout: true
seeds: [0, 1, 2]
report: [by=mifid, "rescore={bigan}", baseline=bigan]
stages:
  gan: [model=gan, data.flip=true]
  biggan: [model=biggan, data.flip=true]
  sagan: [model=sagan, data.flip=true]
  stylegan: [model=stylegan, data.flip=true]
  alphagan: [model=alphagan, data.flip=true]
  bigbigan: [model=bigbigan, data.flip=true]
  bigan: ["${study.bigan}"]
  no_flips: [model=bigan, data.flip=false]
  no_ema: ["${study.bigan}", drop=ema]
  photometric: ["${study.bigan}", data.photometric=true]
  filtered: [prepare, "data=${data.name}", "data.holdout=${data.holdout}", "detector=${study.detector}", "drop=${study.drop}"]
  no_people: ["${study.bigan}", data=folder, "data.root={filtered}", "data.fit=${data.fit}"]
  attention: ["${study.bigan}", model.generator.attention=16, model.discriminator.attention=8]
  spectral: ["${study.bigan}", model.generator.spectral=true, model.discriminator.spectral=true]
  orthogonal: ["${study.bigan}", add=ortho]
