"""python -m ganzoo.export: write a run's inference weights as safetensors and ONNX, with a model card."""

from importlib.util import find_spec

from ganzoo.cli.launch import command, load_libraries
from ganzoo.core import Config, UserError
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import EXPORTED, checkpoint_of, output_path

ONNX_NAMES = ("generator", "encoder", "segmenter", "detector", "a_to_b", "b_to_a")  # of any model's graphs


@command("export", "run", overwrite=bool, onnx=bool, training_data=bool)
def main(config: Config) -> None:
    path, out = checkpoint_of("run", config["run"]), output_path(config["out"], "export")
    if config["onnx"] and not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise UserError("ONNX needs its packages: pip install onnxscript onnxruntime. Or do without: onnx=false.")

    with Outputs(out, config["overwrite"], [path]) as outputs:
        earlier = [file for file in out.glob("*.onnx") if file.stem in ONNX_NAMES]
        outputs.check([out / EXPORTED, out / "README.md", *earlier])
        load_libraries()
        from ganzoo.core.console import say
        from ganzoo.export.contents import exported_files

        files = exported_files(path, config)
        outputs.remove(earlier)  # first, so that none is ever left beside other weights
        for name, content in files.items():
            outputs.write(out / name, content)
    say(f"Wrote {', '.join(files)} to {out}")
