# What all models that have a discriminator share: the game's rules, and the attachments that act on it.
loss: hinge  # or minimax, nonsaturating, least_squares, wasserstein, relativistic, relativistic_average
loss_weight: 1.0
d_steps: 1  # discriminator updates per generator update
d_every: 1  # or generator updates per discriminator update
shared_pass: ${sized:true,true,true,false}  # whether the generator's update reuses the discriminator's last fakes

gp:
  weight: 10.0
  every: 1
r1:
  weight: ${by_resolution:0.01,0.05,0.1,0.5,2.0,10.0}
  every: 1
  final: 1.0  # the factor to which the weight has fallen half-way through the schedule
r2:  # by default as R1
  weight: ${model.r1.weight}
  every: ${model.r1.every}
  final: ${model.r1.final}
lecam:
  weight: 0.3
  decay: 0.9
  start: 0.01  # as a share of the schedule
aided:  # a second discriminator, which sees in a pretrained network's features
  weight: 1.0
aid:  # that discriminator; conf/model/projected.yaml explains the keys
  network: ${sized:pixels,resnet18.a1_in1k,resnet18.a1_in1k,resnet18.a1_in1k}
  weights: null
  depth: ${sized:3,3,4,5}
  levels: ${sized:2,2,3,4}
  side: ${sized:32,64,128,224}
  width: ${sized:8,32,64,64}
  max_width: ${sized:16,64,256,512}
lr:
  aid: ${sized:2e-3,1e-3,2e-4,2e-4}
fq:
  layers: [-2]
  codes: ${sized:16,64,256,1024}
  decay: 0.8
  weight: 1.0
  mode: loss  # or quantize
diffaug:
  color: ${sized:1.0,0.3,1.0,1.0}
  translation: ${sized:1.0,0.5,1.0,1.0}
  cutout: ${sized:1.0,0.0,1.0,1.0}
ada:
  target: 0.6
  span: ${sized:1.0,1.0,0.1,0.02}  # the share of the schedule in which the chance can go from 0 to 1
