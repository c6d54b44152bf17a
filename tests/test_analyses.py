"""`make analyses` runs the commands in the tables of analyses/README.md, so those must be complete."""

import re
from pathlib import Path

import pandas as pd

import bias_bayes as bb

FOLDER = Path(__file__).parents[1] / "analyses"
ROWS = "\n".join(line for line in (FOLDER / "README.md").read_text("utf-8").splitlines() if line.startswith("|"))


def test_the_readme_links_every_table_and_no_other():
    assert {FOLDER / name for name in re.findall(r"\]\((\S+\.csv)\)", ROWS)} == set(FOLDER.glob("*/*.csv"))


def test_the_readme_runs_every_script_that_publishes_and_no_other():
    listed = {FOLDER / topic / f"{name}.py" for topic, name in re.findall(r"python -m analyses\.(\w+)\.(\w+)", ROWS)}
    assert listed == {path for path in FOLDER.glob("*/*.py") if "publish(" in path.read_text("utf-8")}


def test_the_default_priors_are_those_that_the_tables_were_measured_under():
    learned = pd.read_csv(FOLDER / "inference/priors.csv", index_col="without").loc["all"].to_dict()
    assert learned == {name: getattr(bb.Priors(), name) for name in learned}
