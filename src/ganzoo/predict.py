"""python -m ganzoo.predict: do a model's input-to-output job on a file, a folder or a zip."""

from ganzoo.cli.launch import command, load_libraries
from ganzoo.core import Config, Count, Device, Seed, Share
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, checkpoint_of, existing, output_path


@command(
    "predict", "run", "input", overwrite=bool, seed=Seed, confidence=Share | None, steps=Count | None, device=Device
)
def main(config: Config) -> None:
    path, inputs = checkpoint_of("run", config["run"]), existing("input", config["input"])
    out = output_path(config["out"], "predictions")
    check_apart(out, inputs)

    load_libraries()
    from ganzoo.core.console import say
    from ganzoo.data.described import open_pictures
    from ganzoo.tasks import task_of
    from ganzoo.training.opening import open_model

    model, _ = open_model(path, config)
    task = task_of(model)
    task.check_keys(config, ("style", "instances", "photo", "before", "confidence", "to", "steps"), task.predict_keys)
    with Outputs(out, config["overwrite"], [path, inputs]) as outputs:
        source = open_pictures(inputs, "input", model.spec.get("ranges"))
        say(f"Wrote {task.predict(source, outputs, config)} to {out}")


if __name__ == "__main__":
    main()
