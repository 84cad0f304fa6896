"""The comparison, on copies of one run whose scores and settings are planted."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from scipy import stats
from sets import BOX, each, put, shoot, voc
from support import OWN, UNSCORED, ganzoo_command, photos, refusal, summary

import ganzoo
from ganzoo.config.compose import composed, plain
from ganzoo.report.boards import make_boards
from ganzoo.report.records import find_runs

NASTY = "=cmd|'<img src=x onerror=document.title=1>' & [x](y)"


@pytest.fixture
def plant(trained):
    def planted(name, kid, seed=0, error=0.01, config=None, protocol=None, **facts):
        folder = Path("runs", name)
        shutil.copytree(trained, folder, ignore=shutil.ignore_patterns("*.ckpt"))
        found = summary(folder) | {"seed": seed, "errors": {"kid": error}} | facts
        found["scores"] |= {"kid": kid, "spread": 0.9}
        found["protocol"] |= protocol or {}
        (folder / "summary.json").write_text(json.dumps(found))
        settings = yaml.safe_load((folder / "config.yaml").read_text()) | {"seed": seed} | (config or {})
        (folder / "config.yaml").write_text(yaml.safe_dump(settings))

    return planted


def compared(*arguments):
    output = ganzoo_command("compare", "runs=runs", *arguments)
    with open("runs/report.csv", encoding="utf-8-sig") as file:
        return {row["run"]: row for row in csv.DictReader(file)}, output


def test_seeds_are_pooled_with_students_interval(plant):
    values = [0.3, 0.34, 0.29]
    for seed, kid in enumerate(values):
        plant(f"a_seed-{seed}", kid, seed, error=0)
    plant("copy/a_seed-0", 0.3, 0, error=0)
    found, (low, high) = compared()[0]["a_seed-1"], stats.ttest_1samp(values, 0).confidence_interval()
    assert (float(found["row_mean"]), float(found["row_margin"])) == pytest.approx(((low + high) / 2, (high - low) / 2))


def test_ties_and_real_differences(plant):
    for index, (name, kid) in enumerate({"far": 0.9, "near": 0.31, "best": 0.3}.items()):
        for seed in range(2):
            plant(f"{name}_seed-{seed}", kid + 0.02 * seed, seed, config={"steps": 20 + index})
    found, output = compared()
    assert [(found[f"{name}_seed-0"]["rank"], found[f"{name}_seed-0"]["tie"]) for name in ("best", "near", "far")] == [
        ("1", "True"),
        ("1", "True"),
        ("3", "False"),
    ]
    assert "not clearly better than near" in " ".join(output.split()) and "22 steps" in output
    assert "| 1 (tie) | best |" in Path("runs/report.md").read_text()


def test_sets_of_seeds_of_one_config_are_called_a_tie(plant):
    for index in range(6):
        plant(f"set{index // 3}_seed-{index}", 0.3, index, config={"accumulate": 1 + index // 3})
    records, chance, ties = find_runs(Path("runs")), np.random.default_rng(0), 0
    for _ in range(200):
        for record in records:
            record.result.scores["kid"] = chance.normal(0.3, 0.05)
        ties += make_boards(records, None)[0].rows[1].tied
    assert ties >= 190


def test_one_seed_has_its_sampling_error(plant):
    plant("a", 0.3)
    found, output = compared()
    assert float(found["a"]["row_margin"]) == pytest.approx(0.0196, rel=1e-3) and "One seed" in output


def test_unlike_protocols_and_unfinished_runs_are_not_ranked_together(plant):
    plant("a", 0.3)
    plant("no encoder", 0.9, config={"steps": 5}, protocol={"reconstruction_count": None})
    plant("fewer samples", 0.1, protocol={"fake_count": 7})
    plant("other data", 0.1, protocol={"reference_digest": "0" * 24})
    plant("killed", 0.0, status="running")
    plant("damaged", 0.0)
    Path("runs/damaged/summary.json").write_text("{")
    found, output = compared()
    assert [found[name]["rank"] for name in ("a", "fewer samples", "other data", "killed", "damaged")] == [
        *"111",
        "",
        "",
    ]
    assert found["no encoder"]["rank"] == "2"
    assert "rescore=true" in output and "unfinished at step 20" in output and "damaged" in found["damaged"]["status"]


@pytest.mark.slow
def test_a_copier_a_collapsed_run_and_a_diverged_one_are_flagged_and_rescoring_unites_runs(trained, monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    shutil.copytree(trained, "runs/honest")
    for name in ("Copier", "Stuck"):
        ganzoo_command(
            "train", *UNSCORED, f"+model.generator._target_=own_networks.{name}", "steps=2", f"out=runs/{name}"
        )
    wild = ["model=gan", "model.lr.generator=1e30", "model.lr.discriminator=1e30"]
    ganzoo_command("train", *UNSCORED, *wild, "out=runs/wild", code=1)
    assert "without scores" in compared()[0]["Copier"]["status"]
    found, output = compared("rescore=true", "trust=own_networks")
    assert "memorized" in found["Copier"]["flags"] and found["Stuck"]["flags"] == "collapsed"
    assert found["wild"]["flags"] == "diverged" and output.count("Ranked by") == 1 and "uses class labels" in output
    assert float(found["Copier"]["kid"]) < float(found["honest"]["kid"]) and summary("runs/Copier")["scores"] == {}


def test_a_score_from_kindred_features_is_flagged(plant, trained):
    model = yaml.safe_load((trained / "config.yaml").read_text())["model"]
    plant("a", 0.3, config={"model": model | {"discriminator": {"network": "resnet18.a1_in1k"}}})
    plant(
        "b",
        0.3,
        config={"model": model | {"discriminator": {"network": "resnet18.a1_in1k"}}},
        protocol={"metrics": "dinov2"},
    )
    assert [row["flags"] for row in compared()[0].values()] == ["kin judge", ""]


def test_the_best_checkpoint_is_reported_on_other_latents_than_it_was_picked_on(trained):
    picked, reported = (next(ganzoo.load(trained).stream(range(4), purpose=purpose)) for purpose in ("pick", "report"))
    assert not torch.equal(picked, reported)


def test_only_its_own_files_are_replaced(plant):
    plant("a", 0.3)
    assert compared()[0] == compared()[0]
    Path("runs/report.md").write_text("my notes")
    assert "never replaced" in refusal("compare", "runs=runs", "overwrite=true")
    assert "overwrite=true" in refusal("compare", "runs=runs", "out=runs/report.md")
    assert Path("runs/report.md").read_text() == "my notes"
    assert "holds 0 runs" in refusal("compare", "runs=runs/a/samples")
    assert "Did you mean mifid" in refusal("compare", "runs=runs", "by=mfid", "out=other.html")
    assert "rescore=true" in refusal("compare", "runs=runs", "metrics=fast", "out=other.html")


def test_one_seed_each_names_no_winner_and_unequal_training_is_said(plant):
    plant("long", 0.1, train_seconds=300, images_per_second=20, config={"steps": 21})
    plant("short", 0.9, train_seconds=100, images_per_second=30)
    output = " ".join(compared()[1].split())
    assert "may be luck" in output and "3 times the seconds of short, on 2 times the images" in output


def test_rows_show_their_pretrained_parts_departures_and_tuning(plant):
    config = plain(composed("train", ["model=stylegan2", "size=small", "model.attached=[r1,aided,ema]", "minutes=1"]))
    plant("a", 0.3, config=config | {"tuning": {"trials": 7, "minutes": 2.5}})
    compared()
    line = next(own for own in Path("runs/report.md").read_text().splitlines() if "| a |" in own)
    assert "resnet18.a1_in1k | 7 trials, 2.5 min | size=small, with aided, without pl" in line
    assert "DCGAN's discriminator" in line


def test_latex_has_each_row_and_names_stay_text(plant):
    plant(r"a_b & 5% \input{x}", 0.3)
    compared()
    lines = [line for line in Path("runs/report.tex").read_text().splitlines() if line.endswith(r"\\")]
    assert r"a\_b \& 5\% \textbackslash{}input\{x\} & 0.3 $\pm$ 0.02*" in lines[1]
    assert lines[0].count(" & ") == lines[1].count(" & ")


PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const names = (table) => [...table.tBodies[0].rows].map((row) => row.querySelector(".run").textContent);
function sorted(table, title, clicks) {
  const heading = [...table.querySelectorAll("th button")].find((own) => own.textContent.startsWith(title));
  for (let i = 0; i < clicks; i++) heading.click();
  return names(table);
}
const texts = (selector) => all(selector).map((own) => own.textContent);
const captions = () => texts("#board-1 article:first-child .frame:not([hidden]) figcaption");
const left = (element) => element.getBoundingClientRect().left;
onerror = (message) => (document.body.textContent = "FOUND" + JSON.stringify({ title: message }) + "END");
addEventListener("load", () => {
  const [board, , settings] = all("#board-1 table");
  const found = { title: document.title, names: names(board), last: captions(), charts: all("#board-1 svg").length };
  found.index = all("nav a").map((link) => [link.textContent, all(link.hash + " h2")[0].firstChild.data]);
  found.opening = all("nav .verdict")[0].innerText;
  found.sorted = [sorted(board, "KID", 2), sorted(board, "rank", 1), sorted(settings, "model.lr.generator", 1)];
  const [slider, more] = all("#board-1 .controls input");
  slider.value = 0;
  slider.dispatchEvent(new Event("input"));
  more.click();
  found.first = captions();
  found.extras = all("#board-1 article:first-child details[open] summary").map((own) => own.textContent);
  found.controls = all(".controls label").map((own) => own.checkVisibility());
  const sheet = all("#board-1 details .sheet")[0];
  found.marks = [...sheet.querySelectorAll(".marks span")].map((own) => own.textContent);
  found.columns = (sheet.querySelector("img").naturalWidth - 2) / 34;
  sheet.click();
  found.enlarged = all("dialog[open] img")[0].clientWidth / sheet.clientWidth;
  all("dialog")[0].click();
  found.pictures = all("img").map((image) => image.naturalWidth > 0);
  document.body.style.width = "343px";
  found.overflow = document.body.scrollWidth - document.body.clientWidth;
  board.parentElement.scrollLeft = 400;
  found.name = left(board.querySelector("td.run")) - left(board.parentElement);
  document.body.textContent = "FOUND" + JSON.stringify(found) + "END";
});
</script>"""


def in_browser(page, tmp_path):
    Path("probed.html").write_text(page + PROBE)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1200,800"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "probed.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"FOUND(\{.*\})END", dom)[1]))


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs chromium on the PATH")
def test_the_page_in_a_browser_and_names_stay_text(plant, trained, tmp_path):
    model = yaml.safe_load((trained / "config.yaml").read_text())["model"]
    for name, kid, rate in ((NASTY, 2.0, 0.25), ("ten", 10.0, 1e-5), ("nine", 9.0, 0.3)):
        plant(name, kid, error=50, config={"model": model | {"name": name, "lr": model["lr"] | {"generator": rate}}})
    plant("bare", 1.0, protocol={"fake_count": 7})
    for path in Path("runs/bare/samples").iterdir():
        path.unlink() if path.name != "samples.png" else None
    assert f"'{NASTY}" in compared()[0] and "\\<img" in Path("runs/report.md").read_text()
    page = Path("runs/report.html").read_text()
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page) and "Kernel Inception Distance" in page
    found, ranked = in_browser(page, tmp_path), [NASTY, "nine", "ten"]
    assert found["title"] == "runs: a comparison" and found["names"] == ranked
    assert len({link for link, heading in found["index"] if link == heading.strip()}) == 2
    assert "python -m ganzoo.sample run=" in found["opening"] and "has the best score" in found["opening"]
    assert found["sorted"] == [ranked[::-1], ranked, ["ten", NASTY, "nine"]]
    assert "which is scored" in found["last"][0] and found["first"] != found["last"]
    assert found["controls"] == [True, True, False, False] and "No sign of copying" in found["extras"][0]
    assert found["marks"] == ["drawn", "photo", "photo", "photo"] * 2 and found["columns"] == 8
    assert found["enlarged"] > 1.5 and found["charts"] == 4 and all(found["pictures"])
    assert found["overflow"] == 0 and abs(found["name"]) <= 1


def labelled(root, box=BOX, name="crab"):
    """Sets that differ only in their first training photo's box, or in the name of their class."""
    shoot("train/{}.png")
    each("train/{}.xml", voc(name=name))
    shoot("val/{}.png", first=10)
    each("val/{}.xml", voc(name=name))
    put("train/p0.xml", voc(box=box, name=name))
    shutil.move("set", root)


def detector_on(root, name, seed=0):
    data = "data=boxes", f"data.root={root}", "data.resolution=32"
    ganzoo_command("train", *UNSCORED, "model=ssd", *data, "steps=1", f"seed={seed}", f"out=runs/{name}")


@pytest.mark.slow
def test_a_row_is_one_training_set_and_a_board_is_one_validation_set():
    labelled("clean")
    labelled("noisy", box=[1, 1, 9, 9])
    labelled("renamed", name="eel")
    for seed, (root, name) in enumerate([("clean", "a"), ("clean", "b"), ("noisy", "c"), ("renamed", "d")]):
        detector_on(root, name, seed)
    found, output = compared()
    assert [found[name]["row"] for name in "abcd"] == ["a and 1 more"] * 2 + ["c", "d"]
    assert output.count("Ranked by") == 2 and "training set 2" in output
    output = compared("rescore=runs/a")[1]
    assert "d keeps its own scores: The run knows eel" in output and output.count("Ranked by") == 2
    Path("clean/val/p0.xml").write_text(voc(box=[1, 1, 9, 9]))
    assert "have changed" in refusal("compare", "runs=runs", "rescore=runs/a")


def test_rescoring_does_not_pool_generators_of_different_sets():
    for seed, name in enumerate(["bikes", "lemons"]):
        data = "data=folder", f"data.root={photos(name, 8, first=10 * seed)}", "metrics.samples=8"
        ganzoo_command("train", *UNSCORED, "model=gan", *data, "steps=1", f"seed={seed}", f"out=runs/{name}")
    found, output = compared("rescore=runs/bikes", "metrics=fast")
    assert [row["row"] for row in found.values() if row["run"] == "lemons"] == ["lemons"]
    assert output.count("Ranked by") == 1 and "training set 2" in output


def test_a_run_that_saw_the_lenders_validation_photos_is_not_ranked_with_it():
    labelled("clean")
    detector_on("clean", "a")
    shutil.move(shutil.copytree("clean", "swapped") + "/val", "swapped/more")
    shutil.move("swapped/train", "swapped/val")
    detector_on("swapped", "b")
    assert "trained on some of those" in compared("rescore=runs/a")[1]
