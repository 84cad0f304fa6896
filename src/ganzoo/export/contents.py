"""An export: safetensors, ONNX and a model card. It names no path of the machine that made it."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor, nn

from ganzoo import published
from ganzoo.config.catalogue import options
from ganzoo.config.keys import words
from ganzoo.core import Config
from ganzoo.core.console import as_markdown, warn
from ganzoo.core.geometry import in_words
from ganzoo.files.paths import EXPORTED
from ganzoo.metrics.display import ADVICE, protocol_line
from ganzoo.metrics.result import Result
from ganzoo.models import checkpoint
from ganzoo.models.base import ZooModule
from ganzoo.models.painter import Painter
from ganzoo.models.spec import origin_of
from ganzoo.tasks import task_of
from ganzoo.tasks.task import Graph
from ganzoo.training.summary import read_summary

HUB_TASKS = {"gan": "unconditional-image-generation", "paint": "image-to-image", "translate": "image-to-image"}
HUB_TASKS |= {"segment": "image-segmentation", "detect": "object-detection"}


class _Traced(nn.Module):
    def __init__(self, model: ZooModule, graph: Graph) -> None:
        super().__init__()
        self.average, self.graph = model.average, graph

    def forward(self, first: Tensor, second: Tensor | None = None) -> Any:
        """torch 2.9 cannot trace a free batch size through `*inputs`."""
        return self.graph.run(first) if second is None else self.graph.run(first, second)


def onnx_bytes(model: ZooModule, graph: Graph) -> bytes:
    """With a free batch size. The weights are inside, and constants such as spectral norms are folded into them."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shapes = tuple({0: torch.export.Dim.DYNAMIC} for _ in graph.inputs)
    with warnings.catch_warnings(action="ignore"), model.exact_inference():
        program = torch.onnx.export(
            _Traced(model, graph).eval(),
            tuple(graph.inputs.values()),
            input_names=list(graph.inputs),
            output_names=graph.outputs,
            dynamic_shapes=shapes,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # they hold stack traces, with this machine's paths
    return program.model_proto.SerializeToString()


def _agrees(content: bytes, graph: Graph) -> bool:
    """Whether onnxruntime gives PyTorch's outputs, at another batch size than was traced. Converters have faults."""
    import onnxruntime

    session, inputs = onnxruntime.InferenceSession(content), {name: x[[1, 0, 1]] for name, x in graph.inputs.items()}
    if any(isinstance(own.shape[0], int) for own in session.get_inputs()):
        return False
    with torch.no_grad():
        expected = graph.run(*inputs.values())
    found = session.run(graph.outputs, {own.name: inputs[own.name].numpy() for own in session.get_inputs()})
    pairs = zip(found, expected if len(found) > 1 else [expected], strict=True)
    return all(torch.allclose(torch.from_numpy(a), b, atol=5e-3, rtol=5e-3) for a, b in pairs)


def _metadata(model: ZooModule) -> str:
    """What the Hugging Face hub reads. It names no licence, which is the owner's to choose."""
    task = HUB_TASKS.get(model.spec["family"])
    metadata = {"library_name": "ganzoo", "pipeline_tag": task, "tags": ["pytorch", model.spec["kind"]]}
    return yaml.safe_dump({key: value for key, value in metadata.items() if value}).strip()


def _card(model: ZooModule, summary: Config, graphs: dict[str, Graph], training_data: bool) -> str:
    spec, result = model.spec, Result.from_dict(summary)
    facts = {
        "Resolution": in_words(model.spec["resolution"], model.spec.get("crop")),
        "Steps": f"{model.steps:,}",
        "Trained on": summary.get("dataset"),
    }
    facts |= {"Attached": ", ".join(spec["attached"]), "Classes, in order": ", ".join(model.classes)}
    lines = [
        "---",
        _metadata(model),
        "---",
        "",
        f"# {as_markdown(spec['name'])}",
        "",
        options("model").get(spec["name"], ""),
        "",
    ]
    lines += [f"- {name}: {as_markdown(value)}" for name, value in facts.items() if value]
    if origin := origin_of(spec):
        how = "are those of" if model.imported else "were fine-tuned from"
        lines += ["", f"These weights {how} a file of {as_markdown(origin)}, and that file's licence applies to them."]
    load = 'model = ganzoo.load("THIS_FOLDER")  # or, from the hub, "hf://OWNER/REPO"'
    lines += ["", "```python", "import ganzoo", "", load, "```", "", "## Scores", ""]
    if result.scores:
        rows = (f"| {as_markdown(name)} | {value:.4g} |" for name, value in result.scores.items())
        lines += ["| Score | Value |", "|---|---|", *rows, ""]
        lines += [f"Protocol: {as_markdown(protocol_line(result.protocol))}."]
        lines += ["Not comparable with published FID."] * (result.protocol.get("comparable_with_published") is False)
        lines += [f"\nWarning: {ADVICE[flag]}" for flag in result.flags]
    else:
        lines.append("These weights have not been scored.")
    if graphs:
        lines += ["", "## ONNX", "", "Images are float32 in [-1, 1], and N is free.", ""]
        lines += ["| File | Inputs | Outputs |", "|---|---|---|"]
    for name, graph in graphs.items():
        inputs = ", ".join(f"`{key}` {('N', *x.shape[1:])}".replace("'", "") for key, x in graph.inputs.items())
        lines.append(f"| `{name}.onnx` | {inputs} | {', '.join(f'`{key}`' for key in graph.outputs)} |")
    if kept := [name for name in ("maps", "photos") if len(model.state_dict().get(f"memory.{name}", []))]:
        what = f"training {' and '.join(kept)}"
        needs = "paint" if "photos" in kept else "sample new pairs, though it paints any map"
        without = f"This export holds no {what}. Until `model.remember(images, maps)` gives it some, it cannot {needs}."
        lines += ["", "## Training data", "", f"{EXPORTED} holds some of the {what}." if training_data else without]
    return "\n".join(lines) + "\n"


def exported_files(path: Path, config: Config) -> dict[str, bytes | str]:
    """By their names."""
    model = checkpoint.restore(published.read(path), words(config["trust"]))
    summary = read_summary(path.parent.parent) if path.parent.name == "checkpoints" else {}
    if summary.get("best_step") != model.steps or summary.get("status") != "finished":
        summary = {"dataset": summary.get("dataset")}  # its scores are those of other weights
    graphs, files = {}, {EXPORTED: checkpoint.inference_bytes(model, config["training_data"])}
    for name, graph in task_of(model).graphs().items() if config["onnx"] else []:
        try:
            content = onnx_bytes(model, graph)
        except torch.onnx.OnnxExporterError as error:
            warn(f"the {name} cannot be traced, so it has no ONNX file: {str(error.__cause__).strip()[:200]}")
            continue
        if not _agrees(content, graph):
            warn(f"the {name} has no ONNX file, because the converted network did not give the same results.")
            continue
        graphs[name], files[f"{name}.onnx"] = graph, content
    if isinstance(model, Painter) and model.keeps_photos and not config["training_data"]:
        warn(f"a {model.spec['name']} pastes from its training photos, which only training_data=true includes.")
    return {**files, "README.md": _card(model, summary, graphs, config["training_data"])}
