"""Reading and writing files safely: paths, atomic writes, a command's outputs, and pictures."""
