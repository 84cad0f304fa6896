"""Lightning callbacks for one run. They share a `Run`, and `runs.training` gives their order."""
