"""What the prepare command does with a data set."""
