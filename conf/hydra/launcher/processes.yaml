# Runs each job of a sweep in a process of its own, side by side where there are GPUs to spare.
_target_: hydra_plugins.ganzoo_launcher.ProcessLauncher
