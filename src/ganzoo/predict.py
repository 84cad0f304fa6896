"""python -m ganzoo.predict: do a model's input-to-output job on a file, a folder or a zip."""

from omegaconf import DictConfig

from ganzoo.command import checked, launch, load_libraries
from ganzoo.paths import check_apart, checkpoint_of, existing, output_path


def predict(composed: DictConfig) -> None:
    config = checked(composed, "run", "input")
    path, inputs = checkpoint_of("run", config["run"]), existing("input", config["input"])
    out = output_path(config["out"], "predictions")
    check_apart(out, inputs)

    load_libraries()
    from ganzoo.console import say
    from ganzoo.data.folder import FolderSource
    from ganzoo.runs.opening import open_model
    from ganzoo.tasks import task_of

    model, _ = open_model(path, config)
    task = task_of(model)
    task.check_keys(config, ("style", "photo", "before", "confidence", "to", "steps"), task.predict_keys)
    say(f"Wrote {task.predict(FolderSource(inputs, 'input'), out, config)} to {out}")


def main(arguments: list[str] | None = None) -> None:
    launch("predict", predict, arguments)


if __name__ == "__main__":
    main()
