# A run's callbacks, in the order in which they are called. Those that may end the run come first.
# To add one of your own: +callbacks.NAME._target_=module.Class. To leave one out: callbacks.NAME=null.
seed:
  kind: seed
budget:
  kind: budget
  steps: ${steps}
  minutes: ${minutes}
signals:
  kind: signals
divergence:
  kind: divergence
  patience: 10
schedule:
  kind: schedule
  minutes: ${minutes}
progress:
  kind: progress
  steps: ${steps}
  minutes: ${minutes}
scores:
  kind: ${oc.select:model.recipe.scores,fid_kid}
  metrics: ${metrics.name}
  every_n_steps: ${score_every}
  samples: ${metrics.curve_samples}
  final_samples: ${metrics.samples}
  reference: ${metrics.reference}
  validation: ${metrics.validation}
  minutes: ${minutes}
  weights: ${metrics.weights}
  judge: ${metrics.judge}
sample_grids:
  kind: sample_grids
  every_n_steps: ${grid_every}
losses:  # a step's row is written before its checkpoint, so that a kill between the two loses no row
  kind: losses
  every_n_steps: ${log_every}
best:
  kind: best
last:
  kind: last
  every_minutes: ${checkpoint.every_minutes}
  every_n_steps: ${checkpoint.every_steps}
  keep_every: ${checkpoint.keep_every}
final:
  kind: final
