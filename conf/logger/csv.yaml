# metrics.csv in the run folder, and nothing else.
name: csv
