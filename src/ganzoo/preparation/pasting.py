"""Copy-paste augmentation (Ghiasi et al. 2021), as a new set: training defects, blended into training photos."""

import numpy as np
import torch

from ganzoo.core import Config
from ganzoo.core.console import counted, say
from ganzoo.data.defect_sets import with_new_defects
from ganzoo.data.described import report
from ganzoo.data.opening import open_data
from ganzoo.data.readers import reader_of
from ganzoo.data.writing import SetWriter
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import existing
from ganzoo.files.samples import earlier_samples, write_samples


def paste_set(config: Config, outputs: Outputs) -> None:
    torch.set_num_threads(1)  # its operations are so small that threads would mostly wait for one another
    outputs.check(earlier_samples(outputs.path))
    data = open_data(config["data"], "boxes" if reader_of(config["data"]).offers[0] == "boxes" else "maps")
    report(data)
    assert data.legend is not None
    count, from_boxes = config["paste"], data.manifest.maps_from == "boxes"
    writer = SetWriter(data.legend, config["format"], from_boxes, "Photos with pasted defects")
    onto = None if config["onto"] is None else existing("onto", config["onto"])
    pictures = with_new_defects(data, count, config["seed"], np.empty(0, np.int64), onto)
    write_samples(writer.files(pictures), writer.names(count), outputs)
    say(f"Wrote {counted(count, 'image')} to {outputs.path}")
