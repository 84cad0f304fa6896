"""One run of the train command: its config, folder, loggers and summary, and opening it again later."""
