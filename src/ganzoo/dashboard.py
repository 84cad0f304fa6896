"""python -m ganzoo.dashboard: save a W&B workspace that is laid out for ganzoo's runs."""

from typing import Any

from ganzoo.cli.launch import command
from ganzoo.core import Config, UserError
from ganzoo.metrics.settings import MetricsSettings

STEP = "trainer/global_step"  # the axis that Lightning's logger writes


def workspace(entity: str, project: str, network: str) -> Any:
    """The dashboard for runs scored with `metrics=network`. Making it sends nothing."""
    try:
        from wandb_workspaces import workspaces
        from wandb_workspaces.reports import v2 as panels
    except ModuleNotFoundError:
        raise UserError("The dashboard needs its package: pip install wandb-workspaces.") from None

    def lines(*keys: str, x: str = STEP) -> list[Any]:
        return [panels.LinePlot(title=key if x == STEP else f"{key} by {x}", x=x, y=[key]) for key in keys]

    def scores(*names: str) -> list[str]:
        return [f"{network}/{name}" for name in names]

    sections = {
        "Quality": [
            panels.BarPlot(title="Best KID", metrics=[f"best/{network}/kid"]),
            *lines(*scores("kid", "fid", "precision")),
            *lines(*scores("kid"), x="train_seconds"),
        ],
        "Variety and copying": lines(
            *scores("recall", "coverage", "spread", "memorization_distance", "reconstruction")
        ),
        "Pictures": [panels.MediaBrowser(title=key, media_keys=[key]) for key in ("samples", "reconstructions")],
        "Training": [
            *lines("loss/d", "loss/g", "images_per_second"),
            panels.LinePlot(title="Regularisers", x=STEP, metric_regex="^loss/[dg]_"),
            panels.LinePlot(title="Code usage", x=STEP, metric_regex="^fq/"),
        ],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"ganzoo ({network})",
        sections=[workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in sections.items()],
        settings=workspaces.WorkspaceSettings(x_axis=STEP, max_runs=30),
    )


@command("dashboard", "entity", metrics=MetricsSettings)
def main(config: Config) -> None:
    view = workspace(config["entity"], config["project"], config["metrics"]["name"])

    import wandb

    try:
        view.save()
    except wandb.Error as error:
        raise UserError(f"W&B did not take the dashboard: {error} Run `wandb login`, and check entity=.") from None
    print(view.url)


if __name__ == "__main__":
    main()
