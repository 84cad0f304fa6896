# What all models that have a discriminator share: the rules of the updates, and the attachments that act on it.
loss: hinge  # or minimax, nonsaturating, least_squares, wasserstein, relativistic, relativistic_average
loss_weight: 1.0
d_weight: 1.0  # a further factor on the discriminator's adversarial loss
d_steps: 1  # discriminator updates per generator update
d_every: 1  # or generator updates per discriminator update
g_delay: 0  # steps at the start in which only the discriminator learns
shared_pass: true  # whether the generator's update reuses the discriminator's last fakes

recipe:
  search:  # conf/family/latent.yaml explains it
    lr: {discriminator: 3}
    r1: {weight: 10}
    fq: {weight: 4}

gp:
  weight: 10.0
  every: 1
r1:
  weight: ${by_resolution:{32:0.01,64:0.05,128:0.1,256:0.5,512:2.0,1024:10.0}}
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
  network: resnet18.a1_in1k
  weights: null
fq:
  layers: [-2]
  decay: 0.8
  weight: 1.0
  mode: loss  # or quantize
diffaug:
  color: 1.0
  translation: 1.0
  cutout: 1.0
  mirror: false  # whether a translation uncovers the mirror image, or else the paper's grey
ada:
  target: 0.6

# `ada.span`: the share of the schedule in which the chance can go from 0 to 1
sizes:
  tiny:
    aid: {network: pixels, depth: 3, levels: 2, side: 32, width: 8, max_width: 16}
    lr: {aid: 2e-3}
    fq: {codes: 16}
    ada: {span: 1.0}
  small:
    aid: {depth: 3, levels: 2, side: 64, width: 32, max_width: 64}
    lr: {aid: 1e-3}
    fq: {codes: 64}
    diffaug: {color: 0.3, translation: 0.5, cutout: 0.0}
    ada: {span: 1.0}
  medium:
    aid: {depth: 4, levels: 3, side: 128, width: 64, max_width: 256}
    lr: {aid: 2e-4}
    fq: {codes: 256}
    ada: {span: 0.1}
  paper:
    shared_pass: false
    aid: {depth: 5, levels: 4, side: 224, width: 64, max_width: 512}
    lr: {aid: 2e-4}
    fq: {codes: 1024}
    ada: {span: 0.02}
