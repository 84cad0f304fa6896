# What all feature networks share.
weights: null  # a local file to use instead of the download
samples: ${sized:50,500,10000,50000}  # generated images in the final score
reference: ${sized:64,1000,50000,50000}  # at most this many real images
curve_samples: ${sized:32,200,2000,5000}  # generated images in each score during training
validation: null  # at most this many validation images for a final mIoU or mAP
judge: null  # for painters: a run of model=unet, which reads the maps back from the paintings
