# What finetune=true changes in a model that has a discriminator: the block of its family, and then that of its kind.
# The keys are those of train, and the command line wins over them.
data:
  resolution: 256  # set to the model's

gan:
  add: [ada, ema]
  freeze: ${by_resolution:{28:0,32:1,128:2,256:3}}
  model:
    ada: {span: 0.1}
    d_steps: 1
    shared_pass: true

without_discriminator:  # an untrained one would undo the generator before it had learnt anything
  freeze: 0
  model:
    g_delay: 100
