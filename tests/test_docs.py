"""The manual's code runs, and its links and option tables are true."""

import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from phonebeam import Decoder, Options, TransducerOptions
from phonebeam_app.cli import main
from toy import clean, write_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "assets" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readme_code_prints_what_it_says(capsys):
    code = "\n".join(code_of("README.md"))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*# (.*)", code)


def test_the_code_for_torchaudio_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "my_model", {"go": "G OW"})
    names = {"Decoder": Decoder}
    exec(code_of("docs/migrating.md")[0], names)
    assert names["decoder"].decode(clean(names["decoder"], "G OW")).text == "go"


@pytest.mark.parametrize("labels", [[" ", "g", "n", "o", ""], ["", "o", "n", "g", " "], [" ", "g", "n", "o"]])
def test_the_code_for_pyctcdecode_users(tmp_path, monkeypatch, labels):
    monkeypatch.chdir(tmp_path)
    lm = write_model(tmp_path / "other", {"go": "G OW", "no": "N OW"}) / "lm.arpa"
    names = {"labels": labels, "unigrams": ["go", "no", "<s>"], "kenlm_model_path": str(lm), "alpha": 0.5, "beta": 1.5}
    names["logits"] = 10 * np.eye(5)[[[*labels, ""].index(label) for label in ("n", "o", "", " ", "g", "g", "o")]]
    exec(code_of("docs/migrating.md")[1], names)
    assert names["text"] == "no go"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], name


def test_every_option_is_documented_and_every_documented_flag_exists(capsys):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "benchmarks.md")
    assert [one.name for one in (*fields(Options), *fields(TransducerOptions)) if f"`{one.name}`" not in manual] == []
    helps = ""
    for command in set(re.findall(r"(?:^|`)phonebeam ([a-z-]+)", manual, re.MULTILINE)):
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        helps += capsys.readouterr().out
    flags = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
    assert set(flags.findall(manual)) - set(flags.findall(helps)) == {"--no-deps", "--repo-type"}  # pip's, hf's
