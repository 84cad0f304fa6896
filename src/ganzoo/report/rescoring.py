"""Scores finished runs again, so that those of one job can be ranked together. Their folders are not changed."""

from collections import Counter
from pathlib import Path

from ganzoo.config import Config
from ganzoo.console import say, warn
from ganzoo.errors import UserError
from ganzoo.paths import checkpoint_of
from ganzoo.report.records import Record, find_runs
from ganzoo.runs.evaluation import score_run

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


def rescore(records: list[Record], config: Config) -> None:
    """`rescore` is true, or a run on whose data all others of its job and resolution are to be scored."""
    lender = None
    if str(config["rescore"]).lower() != "true":
        checkpoint_of("rescore", config["rescore"])
        lender = next((own for own in find_runs(Path(config["rescore"]).expanduser()) if not own.problem), None)
        if lender is None:
            raise UserError(f"rescore={config['rescore']} is not a finished run. Give one, or rescore=true.")
    finished = [record for record in records if not record.problem]
    for record in finished:
        peers = [other for other in finished if other.job == record.job]
        side = record.config["data"]["resolution"]
        like = lender if lender and (lender.job, lender.config["data"]["resolution"]) == (record.job, side) else None
        metrics = _usual_metrics([like] if like else peers, config.get("metrics"))
        digest = (like or record).result.protocol.get("reference_digest")
        if all(metrics[key] == record.config["metrics"][key] for key in KEYS) and digest == record.result.protocol.get(
            "reference_digest"
        ):
            continue
        say(f"Rescoring {record.name}")
        asked = config | {"metrics": metrics, "seed": 0, "data": dict.fromkeys(("root", "resolution", "fit"))}
        try:
            record.result = score_run(
                checkpoint_of("runs", record.folder), None, asked, like.config["data"] if like else None
            )
        except UserError as error:
            warn(f"{record.name} keeps its own scores: {error}")
