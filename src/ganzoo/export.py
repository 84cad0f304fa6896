"""python -m ganzoo.export: write a run's inference weights as safetensors and ONNX, with a model card."""

from importlib.util import find_spec

from omegaconf import DictConfig

from ganzoo.command import checked, launch, load_libraries
from ganzoo.errors import UserError
from ganzoo.paths import EXPORTED, check_unused, checkpoint_of, output_path


def export(composed: DictConfig) -> None:
    config = checked(composed, "run")
    path, out = checkpoint_of("run", config["run"]), output_path(config["out"], "export")
    check_unused([out / EXPORTED, out / "README.md", *out.glob("*.onnx")], config["overwrite"])
    if config["onnx"] and not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise UserError("ONNX needs its packages: pip install onnxscript onnxruntime. Or do without: onnx=false.")

    load_libraries()
    from ganzoo.console import say
    from ganzoo.runs.exporting import write_export

    say(f"Wrote {', '.join(write_export(path, out, config))} to {out}")


def main(arguments: list[str] | None = None) -> None:
    launch("export", export, arguments)


if __name__ == "__main__":
    main()
