# TensorBoard event files in the run folder.
name: tensorboard
