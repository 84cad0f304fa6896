# What all feature networks share.
weights: null  # a local file to use instead of the download
validation: null  # at most this many validation images for a final mIoU or mAP
judge: null  # for painters: a run of model=unet, which reads the maps back from the paintings

# `samples`: generated images in the final score
# `reference`: at most this many real images
# `curve_samples`: generated images in each score during training
sizes:
  tiny:
    samples: 50
    reference: 64
    curve_samples: 32
  small:
    samples: 500
    reference: 1000
    curve_samples: 200
  medium:
    samples: 10000
    reference: 50000
    curve_samples: 2000
  paper:
    samples: 50000
    reference: 50000
    curve_samples: 5000
