defaults:
  - command
  - _self_
  - metrics: null

runs: outputs  # a folder, which is searched for runs at any depth
out: null  # an .html file, beside which a .csv, a .md and a .tex are written; by default report.html in that folder
overwrite: false  # needed only to replace a file that out= names, and that compare did not write
by: null  # the score to rank by, such as fid or mifid; by default KID, mAP or mIoU
baseline: null  # rows, joined by +; each other row shows its change from the one of its model, or else from the first
rescore: null  # true scores the runs again under one protocol, with metrics= if given; a run also lends its data
device: auto
trust: []

hydra:
  job:
    name: compare
  help:
    header: Rank every run below a folder, in one page that works offline, and as CSV, Markdown and LaTeX.
    footer: python -m ganzoo.compare runs=outputs out=report.html
