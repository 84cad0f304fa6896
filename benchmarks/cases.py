"""The training runs that are timed, as overrides of size=small."""

from ganzoo.config.catalogue import options as catalogue

MIMICRY = "model=sagan size=paper data.resolution=32 data.batch_size=32 data.classes=true"
SSD = "model=ssd model.fitted_boxes=null"  # the paper's default boxes, which are torchvision's
MEDIUM = "size=medium data.batch_size=8 data.resolution=64"
SEEN = "model.perceptual.network=resnet18.a1_in1k model.perceptual.layers=[0.25,0.25,0.5]"  # for VGG-19
LAZY = {"gan": 4, "r3gan": 8, "stylegan": 16, "stylegan2": 16}  # a turn must hold a whole interval of any lazy term
CASES = {"sagan-mimicry": MIMICRY} | {name: f"model={name}" for name in catalogue("model")}
CASES |= {
    "ssd": SSD,
    "dcgan-32px-batch64": "model=dcgan data.resolution=32 data.batch_size=64",
    "biggan-256px": "model=biggan data.resolution=256 ++model.base_resolution=null",  # with no upsampler
    "biggan-medium": f"model=biggan {MEDIUM}",
    "bigbigan-medium": f"model=bigbigan {MEDIUM}",
    "fqgan-medium": f"model=fqgan {MEDIUM}",
    "stylegan2-medium": f"model=stylegan2 {MEDIUM} drop=r1+pl",
    "gaugan-medium": f"model=gaugan {MEDIUM} {SEEN}",
    "sygan-medium": f"model=sygan {MEDIUM} {SEEN}",
    "ugatit-medium": f"model=ugatit {MEDIUM} data.batch_size=2",
}
