"""Scores finished runs again, so that those of one job can be ranked together. Their folders are not changed."""

from collections import Counter

from ganzoo.config.keys import words
from ganzoo.core import Config, UserError
from ganzoo.core.console import say, warn
from ganzoo.data.dataset import Dataset
from ganzoo.files.paths import checkpoint_of, user_path
from ganzoo.models import checkpoint
from ganzoo.report.records import Record, find_runs
from ganzoo.training.evaluation import own_data, score_run

KEYS = ("name", "weights", "samples", "reference", "validation", "judge")
DEFAULT_NETWORK = "inception"


def _usual_metrics(records: list[Record], chosen: Config | None) -> Config:
    """The commonest settings among the runs, with the network that the command chose."""
    scored = [record for record in records if record.config["metrics"]["name"] != "none"] or records
    usual = Counter(tuple(record.config["metrics"][key] for key in KEYS) for record in scored).most_common(1)[0][0]
    metrics = records[0].config["metrics"] | dict(zip(KEYS, usual, strict=True))
    if chosen is not None:
        return metrics | {key: chosen[key] for key in ("name", "weights")}
    return metrics | ({"name": DEFAULT_NETWORK} if metrics["name"] == "none" else {})


def _lender(path: str, trust: list[str]) -> tuple[Record, Dataset]:
    """The run that lends its data, and that data, which must still be what it was scored on."""
    saved = checkpoint.read(checkpoint_of("rescore", path))
    record = next((own for own in find_runs(user_path(path)) if not own.problem), None)
    if record is None or "run" not in saved:
        raise UserError(f"rescore={path} is not a finished run. Give one, or rescore=true.")
    data = own_data(saved, {}, trust)
    if (digests := (saved["run"]["data_digest"] or "").split()) and (data.val or data.train).digest not in digests:
        raise UserError(
            f"The images or labels of rescore={path} have changed since it was trained, so it cannot lend them. "
            "Put them back, or name a run that was trained on them as they are now."
        )
    return record, data


def _lacks_folds(record: Record) -> bool:
    """Before version 0.11.4, the KID of a painter or a translator had no jackknife over the photos."""
    result = record.result
    return (
        record.config["model"]["family"] in ("paint", "inpaint", "translate")
        and "kid" in result.scores
        and not result.folds
    )


def rescore(records: list[Record], config: Config) -> None:
    """`rescore` is true, or a run on whose data all others of its job and resolution are to be scored."""
    lender, lent = (
        (None, None) if str(config["rescore"]).lower() == "true" else _lender(config["rescore"], words(config["trust"]))
    )
    finished = [record for record in records if not record.problem]
    for record in finished:
        peers = [other for other in finished if other.job == record.job]
        like = lender if lender and lender.job == record.job else None
        if like and any(
            like.config["data"].get(key) != record.config["data"].get(key) for key in ("resolution", "crop")
        ):
            warn(f"{record.name} is not scored on the data of {like.name}, because their resolutions differ.")
            like = None
        metrics = _usual_metrics([like] if like else peers, config.get("metrics"))
        digests = {own.result.protocol.get("reference_digest") for own in (record, like or record)}
        current = all("training_digest" in own.summary for own in (record, like or record))  # or a digest omits names
        current &= not _lacks_folds(record)
        if current and len(digests) == 1 and all(metrics[key] == record.config["metrics"][key] for key in KEYS):
            continue
        say(f"Rescoring {record.name}")
        asked = config | {"metrics": metrics, "seed": 0, "data": dict.fromkeys(("root", "resolution", "fit"))}
        try:
            record.result = score_run(checkpoint_of("runs", record.folder), None, asked, lent if like else None)
        except UserError as error:
            warn(f"{record.name} keeps its own scores: {error}")
