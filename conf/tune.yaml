# Every key of train may be given too, and goes to each run. One that a model would search is then fixed.
defaults:
  - train
  - _self_
  - override metrics: dinov2  # some models train on ImageNet features, which would flatter them under Inception

minutes: 30  # for everything: the search, the finalists' training, and all scoring
models: auto  # joined by +; all is every one that suits the data, and auto as many of the first as the time allows
repeats: 2  # the new seeds on which each model's best settings are trained again
cores: null  # for each run; by default a quarter of them

# By what the data offers, the likeliest first.
candidates:
  images: [vaegan, projected, bigbigan, aae, sagan, biggan, dcgan, alphagan, stylegan2, fastgan, r3gan, fqgan, bigan, ylg, stylegan, gan]
  maps: [sygan, sims, gaugan, pix2pixhd, crn]
  boxes: [ssd]
  domains: [cyclegan, unit, ugatit]

hydra:
  job:
    name: tune
  help:
    header: Find the best model and settings for a set within some minutes. Every model gets the same share.
    footer: python -m ganzoo.tune data=folder data.root=~/photos minutes=30 out=tuned
