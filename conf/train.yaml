defaults:
  - command
  - _self_
  - model: bigbigan
  - data: orchard
  - metrics: inception
  - logger: csv
  - trainer: default
  - callbacks: default
  - experiment: null
  - override hydra/launcher: processes

size: auto  # tiny, small, medium or paper; auto is medium with CUDA and small without
seed: 0
out: null  # the run folder, or a sweep's folder; by default a new one under outputs/
resume: null  # a run to continue in its folder
init: null  # a run, an export or a published file, whose weights a new run starts from
finetune: auto  # with init, whether to use the recipe in conf/finetune.yaml; auto is true for a published file
freeze: 0  # with init, how many of the discriminator's first blocks stay as they are
trust: []  # modules whose classes a checkpoint may load
stages: null  # a study: named lists of overrides, each run as a job
seeds: null  # in a study: a list of seeds, for each of which the stages are run
report: null  # in a study: overrides of the compare command with which it ends
tuning: {trials: 0, minutes: 0}  # the search that found these settings, which tune records for the report

steps: null  # the budget in generator updates, and in minutes of training; with neither, the size's own
minutes: null
schedule_steps: null  # the length that schedules follow; by default the size's own, or an estimate from the minutes
accumulate: auto  # micro-batches per update; auto is 1, or as many as it takes to fit a GPU's memory
cuda_graphs: false  # whether one GPU may replay its steps, so that it need not wait for Python. Not yet run on a GPU
compile: false  # true runs the networks through torch.compile
cores: null  # CPU cores for each run, by default all; a sweep or a study on the CPU runs as many jobs at once as fit

add: null  # attachments, joined by +: gp, r1, r2, pl, ortho, cr, bcr, zcr, lecam, aided, fq, gfq, diffaug, ada, ema
drop: null

checkpoint:
  every_steps: null  # also save it at these steps
  keep_every: null  # keep a snapshot every this many steps

hydra:
  job:
    name: train
  sweep:
    dir: ${sweep_folder:}
    subdir: ${job_name:}
  help:
    header: Train a model. With -m, sweep over comma-separated values.
    footer: python -m ganzoo.train model=bigbigan data=folder data.root=~/photos minutes=10

# `log_every`: steps between rows of metrics.csv
# `score_every`: steps between scores under a budget in steps; under minutes, time decides
# `grid_every`: steps between sample grids
# `checkpoint.every_minutes`: between saves of last.ckpt
sizes:
  tiny:
    log_every: 1
    score_every: 10
    grid_every: 10
    checkpoint: {every_minutes: 1}
  small:
    log_every: 10
    score_every: 1000
    grid_every: 500
    checkpoint: {every_minutes: 1}
  medium:
    log_every: 50
    score_every: 5000
    grid_every: 2000
    checkpoint: {every_minutes: 10}
  paper:
    log_every: 100
    score_every: 10000
    grid_every: 5000
    checkpoint: {every_minutes: 10}
