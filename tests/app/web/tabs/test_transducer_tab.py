import json
import re

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

from onnx_exports import export_nemo
from phonebeam.audio import sample_clips
from phonebeam.transducer import (
    TransducerDecoder,
    load_transducer,
    read_transducer_file,
    sample_file,
    save_transducer_file,
    train_token_lm,
)
from phonebeam_app.web.state.transducer_files import read_upload
from stub_transducer import TOKENS, Plain


@pytest.fixture(scope="module", autouse=True)
def compiled_search():
    """Compiling can take longer than the browser waits."""
    TransducerDecoder.load().decode(read_transducer_file(sample_file()).utterances[0].logits)


def test_every_toggle_on_the_sample(tab):
    tab.show("Transducer")
    for name in ("AES++", "ILME", "LODR"):
        tab.page.get_by_role("checkbox", name=name).check()
    tab.click("Compare")
    variants = tab["#transducer-table [aria-label=Variants] tbody tr"]
    expect(variants).to_have_count(12)
    expect(variants.first).to_be_in_viewport()
    rates = {name: float(rate[:-1]) for name, rate, *_ in (row.split("\t") for row in variants.all_inner_texts())}
    assert rates["ALSD++, shallow fusion"] < rates["Greedy, no LM"]
    totals = tab["#transducer-table [aria-label=Variants]"]
    assert totals.evaluate("table => table.scrollHeight <= table.clientHeight + 1")
    last = json.loads(tab.download("Download the variants as JSON"))[-1]
    assert last["total_wer"] == pytest.approx(rates[last["variant"]], abs=0.06)
    weight = tab.page.get_by_label("number input for External LM weight")
    expect(weight).to_be_hidden()
    expect(weight).to_have_value(f"{last['lm_alpha']:g}")
    expect(variants.last).to_contain_text(f"LM {last['lm_alpha']:g}, subtracted {last['lm_beta']:g}")
    expect(tab["#transducer-table .pb-differs"].first).to_be_visible()
    tab.click("Inspect synthetic_name (Greedy, no LM)")
    expect(tab["#inspector h2"]).to_contain_text("synthetic_name (Greedy, no LM)")
    tab.write("Edit the sentence", "Call Poyser")
    expect(tab["#transducer-table"]).to_contain_text("poyser")
    expect(variants.first).to_contain_text("as corrected")
    times = re.findall(r"[\d:]+,\d+", tab.download("Download the variants as SRT"))
    assert times == sorted(times)

    for name in ("AES++", "ILME", "LODR", "Greedy", "No LM"):
        tab.page.get_by_role("checkbox", name=name).uncheck()
    tab.set_hotwords("ask")  # without it, the model hears "asked"
    tab.page.get_by_label("Bundled LSTM").check()
    tab.upload("Upload model outputs", sample_clips()[1])
    expect(variants).to_have_count(1)
    expect(tab["#inspector mark"]).to_have_text("ask")
    tab.page.get_by_role("checkbox", name="ALSD++").uncheck()
    tab.click("Compare")
    tab.alerts("Tick at least one")


def test_a_visitors_own_model_and_text(tab, app, tmp_path):
    outputs = {"mine": 5 * torch.randn(9, 4, generator=torch.Generator().manual_seed(0))}
    save_transducer_file(tmp_path / "bare.safetensors", outputs)
    save_transducer_file(tmp_path / "all.safetensors", outputs, Plain().state_dict(), tokens=TOKENS, blank=5)
    (tmp_path / "text.txt").write_text("ac bd\nb a\n")
    tab.show("Transducer")
    tab.upload("Upload model outputs", tmp_path / "bare.safetensors")
    tab.alerts("holds only encoder outputs")
    tab.upload("Upload model outputs", tmp_path / "all.safetensors")
    expect(tab["#transducer-status"]).to_contain_text("Left out: Shallow fusion")
    expect(tab["#transducer-table"]).to_contain_text("From all.safetensors")
    tab.open_panel("Your own text and model")
    tab.page.get_by_label("Text for the external LM").fill("a b")
    expect(tab.page.get_by_label("My text", exact=True)).to_be_checked()
    tab.upload("Load it from a file", tmp_path / "text.txt")
    expect(tab.page.get_by_label("My text", exact=True)).to_be_checked()
    tab.page.get_by_role("checkbox", name="LODR").check()
    tab.click("Compare")
    expect(tab["#transducer-status"]).to_contain_text("Left out: LODR")
    tab.page.get_by_label("The model's training transcripts").fill("a b\nad")
    tab.click("Compare")
    expect(tab["#transducer-table"]).to_contain_text("ALSD++, LODR")
    assert tab.download("Download the variants as Text").count("mine (") == 6

    pieces = read_transducer_file(tmp_path / "all.safetensors").model.pieces
    train_token_lm(["a b", "ad"], pieces).save(tmp_path / "lm.safetensors")
    tab.upload("Upload model outputs", tmp_path / "lm.safetensors")
    expect(tab["#transducer-table"]).to_contain_text("external LM: My ARPA or LM file")
    tab.reload()
    tab.show("Transducer")
    tab.open_panel("Your own text and model")
    expect(tab.page.get_by_label("Text for the external LM")).to_have_value("ac bd\nb a\n")
    expect(tab.page.get_by_label("My ARPA or LM file")).to_be_checked()
    app.go_idle()
    tab.click("Compare")
    tab.alerts("no longer has all.safetensors")
    expect(tab["#transducer-table"]).to_contain_text("From all.safetensors")


def test_an_onnx_export_in_two_uploads_and_tuning(tab, tmp_path):
    model = load_transducer()
    (sample, _) = read_transducer_file(sample_file())
    export_nemo(model.network, tmp_path / "export")
    np.savez(tmp_path / "outputs.npz", **{one.id: one.logits.T for one in sample})
    (tmp_path / "references.tsv").write_text("".join(f"{one.id}\t{one.reference}\n" for one in sample))
    tab.show("Transducer")
    tab.upload("Upload model outputs", *sorted((tmp_path / "export").iterdir()))
    expect(tab["#transducer-status"]).to_contain_text("Now upload its encoder outputs")
    tab.upload("Upload model outputs", tmp_path / "outputs.npz")
    expect(tab["#transducer-table"]).to_contain_text("From outputs.npz")
    expect(tab["#transducer-table"]).to_contain_text("came down to the kitchen")
    tab.click("Tune each fusion")
    tab.alerts("needs references")
    tab.upload("Upload model outputs", tmp_path / "references.tsv")
    expect(tab["#transducer-table [aria-label=Variants]"]).to_contain_text("%")
    (tmp_path / "references.tsv").write_text("".join(f"{one.id}\tgiraffe\n" for one in sample))
    tab.upload("Upload model outputs", tmp_path / "references.tsv")
    expect(tab["#transducer-table"]).to_contain_text("giraffe")
    tab.click("Undo comparison")
    expect(tab["#transducer-table"]).not_to_contain_text("giraffe")

    tab.click("Use the bundled sample")
    expect(tab["#transducer-table"]).to_contain_text("ALSD++, shallow fusion")
    tab.click("Tune each fusion")
    expect(tab["#transducer-table [aria-label=Variants]"]).to_contain_text("Cross-validated WER")
    tab.page.get_by_label("Use the model's default weights").uncheck()
    tab.page.get_by_label("number input for External LM weight").fill("0.15")
    tab.click("Compare")
    expect(tab["#transducer-table [aria-label=Variants] tbody tr"].last).to_contain_text("0.15")


@pytest.mark.parametrize("name", ["tokens.arpa", "Tokens.LM"])
def test_an_uploaded_arpa_is_the_lm_under_each_name_that_the_library_takes(tmp_path, name):
    entries = "-1 <unk>\n-99 <s>\n-1 </s>\n" + "".join(f"-1 {token}\n" for token in TOKENS[:5])
    (tmp_path / name).write_text(f"\\data\\\nngram 1=8\n\n\\1-grams:\n{entries}\n\\end\\\n", "utf-8")
    outputs = {"mine": torch.zeros(9, 4)}
    save_transducer_file(tmp_path / "all.safetensors", outputs, Plain().state_dict(), tokens=TOKENS, blank=5)
    assert read_upload([tmp_path / "all.safetensors", tmp_path / name], "", None).lm is not None
