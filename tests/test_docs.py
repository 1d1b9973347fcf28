"""The manual's code runs, and its links and option tables are true."""

import re
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers
from torch import nn

from phonebeam import Confusions, Options, TransducerOptions, Utterance, fake_logits, read_logits
from phonebeam.io import asset_path
from phonebeam.transducer import load_transducer, train_token_lm
from phonebeam_app.cli import main
from saved_models import doubtful_frames, write_saved_model
from toy import write_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "assets" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def code_of(page):
    return re.findall(r"```python\n(.*?)```", text_of(page), re.DOTALL)


def run_page(page, **names):
    """Run a page's blocks in order. `names` are those that it takes as the reader's own."""
    for block in code_of(page):
        exec(block, names)
    return names


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def check_page(here, capsys):
    """Run a page, and check that each `print` writes what the comment beside it says."""

    def check(page, **names):
        names = run_page(page, **names)
        expected = re.findall(r"print\(.*\)  # (.*)", text_of(page))
        assert expected
        assert capsys.readouterr().out.splitlines() == expected
        return names

    return check


def test_every_page_with_code_is_run_here():
    run = re.findall(r'(?:run_page|check_page|code_of)\(\s*"([\w/]+\.md)"', Path(__file__).read_text(encoding="utf-8"))
    assert set(run) == {page.relative_to(ROOT).as_posix() for page in PAGES if code_of(page)}
    assert len(code_of("docs/migrating.md")) == 3  # these have a test each


@pytest.mark.slow
def test_the_library_page(english, here, capsys):
    (here / "my_model").symlink_to(asset_path("english"))
    logits = fake_logits("good morning", english)
    np.savez("trials.npz", good=logits, bad=logits[:, :3])
    names = run_page("docs/library.md", padded=logits[None], lengths=[len(logits)])
    assert names["results"][0].text == "good morning"
    printed = capsys.readouterr().out
    assert printed.startswith("good morning\nGood morning.\n")
    assert "good good morning\nbad Logits have 3 columns" in printed


def test_the_results_page(check_page):
    check_page("docs/results.md")


def test_the_page_of_written_text(check_page):
    check_page("docs/written.md")


def test_the_training_page(check_page):
    assert check_page("docs/training.md")["logits"].grad.any()


def test_the_streaming_page(check_page):
    assert check_page("docs/streaming.md")["on_screen"].startswith("please open the")


def test_the_frames_page(check_page):
    check_page("docs/frames.md")


def test_the_phonemes_page(check_page, english):
    Confusions.from_similarity(english.model).save("confusions.json")
    check_page("docs/phonemes.md")


def test_the_options_page(check_page):
    check_page("docs/options.md")


def test_the_formats_page(check_page, english):
    check_page("docs/formats.md", logits=fake_logits("good morning", english))


def test_the_hotwords_page(check_page, english, here):
    (here / "names.yaml").write_text(re.search(r"```text\n(.*?)```", text_of("docs/hotwords.md"), re.DOTALL)[1])
    names = check_page("docs/hotwords.md")
    assert len(english.resolve_hotwords("names.yaml")) == 5
    assert names["session"].get_hotwords() == ()


def test_the_page_of_new_words(check_page):
    check_page("docs/words.md")


def test_the_corrections_page(check_page):
    assert check_page("docs/corrections.md")["session"].get_learned()


def test_the_merging_page(check_page, english):
    logits = fake_logits("good morning", english)
    files = {f"{name}_utterances": [Utterance("one", logits)] for name in ("first", "second")}
    names = check_page("docs/merging.md", **files)
    assert names["outcomes"][0].result.text == "good morning"


def test_the_evaluating_page(check_page, english):
    logits = fake_logits("good morning", english)
    batch = {"padded": logits[None], "lengths": [len(logits)], "references": ["Good evening!"]}
    assert check_page("docs/evaluating.md", decoder=english, logits=logits, **batch)["wer"] == 50


@pytest.mark.usefixtures("with_llm")
def test_the_llm_page(check_page):
    check_page("docs/llm.md")


def test_the_troubleshooting_page(check_page):
    check_page("docs/troubleshooting.md")


def test_every_quoted_notice_is_one_that_the_library_gives():
    notices = text_of("docs/troubleshooting.md").split("## Notices")[1]
    quoted = re.findall(r'"(.*?)"', notices)
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "decoder").rglob("*.py"))
    assert quoted
    assert [words for words in quoted if words not in source] == []


def test_the_audio_page(transcriber, clips, here, capsys):
    samples = soxr.resample(clips["greeting"], 16_000, 48_000)
    soundfile.write("talk.mp3", samples, 48_000)
    names = run_page("docs/audio.md", samples=samples, other_decoder=transcriber.decoder)
    assert names["stream"].transcript.text == names["transcript"].text != "" and "-->" in capsys.readouterr().out


@pytest.mark.slow
def test_the_transducers_page(clips, here):
    torch.manual_seed(0)
    usage, parakeet, saving, own_object = code_of("docs/transducers.md")
    frames, tokens = torch.randn(6, 320), ["<blank>", "▁", *"any"]
    layers = {name: nn.Linear(320, 320) for name in ("pred", "enc")} | {"out": nn.Linear(320, 5)}
    layers |= {"embedding": nn.Embedding(5, 320), "lstm": nn.LSTM(320, 320), "gru_cell": nn.GRUCell(320, 320)}
    names = layers | {"torch": torch, "tokens": tokens, "encoder_outputs": frames, "output": layers["out"]}
    exec(saving, names)
    train_token_lm(["any nay"], load_transducer("mine.safetensors").pieces).save("lm.safetensors")
    names |= {"padded": frames[None], "lengths": [6], "chunk": frames, "samples": clips["name"], "sample_rate": 16_000}
    exec(usage, names)
    assert names["result"].text == names["results"][0].text and names["outputs"].shape[1] == 256
    names["output"] = nn.Linear(320, 3)
    exec(own_object, names)
    assert names["decoder"].decode(frames).nbest

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    encoder = transformers.ParakeetEncoder(transformers.ParakeetEncoderConfig(**sizes, num_key_value_heads=2)).eval()
    features = {"input_features": torch.randn(1, 80, 80), "attention_mask": torch.ones(1, 80, dtype=torch.long)}
    names |= {"model": SimpleNamespace(encoder=encoder), "processor": lambda *_, **__: features, "wave": None}
    exec(parakeet, names)
    assert read_logits("outputs.pt")[0].logits.shape == (10, 16)


def test_the_readme(check_page):
    check_page("README.md")


def test_the_code_for_torchaudio_users(here, capsys):
    write_model(here / "my_model", {"go": "G OW |"}, tokens=["-", "|", "G", "OW"])
    exec(code_of("docs/migrating.md")[0], {"emissions": 12 * torch.eye(4)[None, [2, 3, 1]], "lengths": None})
    assert capsys.readouterr().out.startswith("['go'] ['|', 'G', 'OW', '|'] tensor([0, 1, 2, 3]")


def test_the_code_for_transformers_users(here):
    names = {"name": write_saved_model(here), "recordings": [np.zeros(700), np.zeros(200)]}
    names["processor"] = transformers.Wav2Vec2FeatureExtractor()
    names["model"] = lambda **_: SimpleNamespace(logits=np.stack([doubtful_frames()] * 2))
    exec(code_of("docs/migrating.md")[2], names)
    assert names["texts"] == ["go home", "go"]


@pytest.mark.parametrize("labels", [[" ", "G", "N", "O", ""], ["", "o", "n", "g", " "], [" ", "g", "n", "o"]])
def test_the_code_for_pyctcdecode_users(tmp_path, monkeypatch, labels):
    monkeypatch.chdir(tmp_path)
    lm = write_model(tmp_path / "other", {"go": "G OW", "no": "N OW"}) / "lm.arpa"
    names = {"labels": labels, "unigrams": ["go", "no", "<s>"], "kenlm_model_path": str(lm)}
    names["logits"] = (
        10 * np.eye(5)[[[*map(str.lower, labels), ""].index(label) for label in ("n", "o", "", " ", "g", "g", "o")]]
    )
    exec(code_of("docs/migrating.md")[1], names)
    assert names["text"] == ("NO GO" if "G" in labels else "no go")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], name


def test_every_file_that_the_architecture_page_names_exists():
    sources = [path.as_posix() for folder in ("decoder", "app", "tests") for path in (ROOT / folder).rglob("*.*")]
    names = re.findall(r"`([\w/]+(?:\.py|\.js|/))`", text_of("docs/architecture.md"))
    assert [name for name in names if not (ROOT / name).exists() and not any(f"/{name}" in s for s in sources)] == []


def test_every_option_is_documented_and_every_documented_flag_exists(capsys):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "benchmarks.md")
    options = [option.name for option in (*fields(Options), *fields(TransducerOptions))]
    assert [name for name in options if f"`{name}`" not in manual] == []
    helps = ""
    for command in set(re.findall(r"(?:^|`)phonebeam ([a-z-]+)", manual, re.MULTILINE)):
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        helps += capsys.readouterr().out
    flags = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
    helps += (ROOT / "examples" / "websocket_service.py").read_text(encoding="utf-8")
    of_other_programs = {"--no-deps", "--repo-type", "--voices"}  # pip, hf and espeak-ng
    assert set(flags.findall(manual)) - set(flags.findall(helps)) == of_other_programs
