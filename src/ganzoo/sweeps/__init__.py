"""Many runs: the runner of their processes, sweeps and studies."""
