"""Runs the code of README.md and docs/.

A block runs if its fence opens as "```python run" or "```sh run". A page's blocks run in order, with one namespace, in
a copy of the `photos` fixture that also has `saved_fit` as `out/`. A shell block holds only `bias-bayes` commands.
Chains are cut to a few draws, so a fit may exit as not converged.
"""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import typer.main

import bias_bayes as bb
from bias_bayes.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
LINKING = sorted([*ROOT.glob("*.md"), *ROOT.glob("models/*.md"), *ROOT.glob("analyses/*/*.md")])
BLOCK = re.compile(r"^```(python|sh) run\n(.*?)^```", re.MULTILINE | re.DOTALL)


# ArviZ rightly warns of so few images and draws.
@pytest.mark.filterwarnings("ignore:::arviz.*", "ignore:The inplace keyword", "ignore:.*(Pareto|shape parameter)")
@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_the_code_runs(page, earlier, face_fit, run, monkeypatch):
    whole_fit = bb.fit

    def short_fit(examples, **options):
        """The usual example's fit is the one that all tests share."""
        given = {name: value for name, value in options.items() if value is not None}
        plain = {"seed": 0, "quick": False, "density": 1, "bank": "gabor", "region_scale": 1, "align": True}
        if str(getattr(examples, "source", examples)) == "train.csv" and all(
            plain.get(name) == value for name, value in given.items()
        ):
            return replace(face_fit, stored_views=face_fit.views())
        return whole_fit(examples, **options | ({} if options.get("quick") else {"chains": 2, "draws": 20}))

    monkeypatch.setattr(bb, "fit", short_fit)
    namespace = {}
    for language, code in BLOCK.findall(PAGES[page]):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
            continue
        for line in filter(None, re.sub(r"(^|\s+)#.*", "", code.replace("\\\n", " ")).splitlines()):
            program, _, arguments = line.partition(" ")
            assert program == "bias-bayes"
            result = run(arguments)
            assert result.status in (0, 3), f"{line}: {result.err}"


def commands(group):
    for name, command in group.commands.items():
        yield from ((name, inner) for inner in getattr(command, "commands", {name: command}).values())


def test_every_option_is_documented():
    for name, command in commands(typer.main.get_command(app)):
        section = PAGES["commands.md"].partition(f"\n## {name}\n")[2].partition("\n## ")[0]
        options = [option for parameter in command.params for option in parameter.opts if option.startswith("--")]
        assert section, name
        assert [option for option in options if option not in section] == [], name


def test_every_public_name_is_in_the_reference():
    assert set(bb.__all__) <= set(re.findall(r"^::: bias_bayes\.(\w+)$", PAGES["api.md"], re.MULTILINE))


@pytest.mark.parametrize("path", LINKING, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    """`make docs` checks the links within docs/, with their anchors."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]+)#?([^)\s]*)\)", path.read_text(encoding="utf-8")):
        assert (path.parent / name).exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", (path.parent / name).read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], name
