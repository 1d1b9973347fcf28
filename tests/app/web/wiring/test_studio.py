import csv
import io
import json
import os
import pickle
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import yaml
from playwright.sync_api import expect

from phonebeam import Decoder, fake_logits
from toy import clean, write_model


def test_the_examples_really_decode(tab):
    tab.click("a hotword rescues a name")
    expect(tab["#example .pb-final"].last).to_have_text("Please ask Xiomara to call me.")
    expect(tab["#example .pb-final"].first).not_to_contain_text(re.compile("xiomara", re.I))
    expect(tab["#inspector svg"]).to_have_attribute("aria-label", re.compile("Xiomara, frames"))
    tab.click("context flips a homophone")
    expect(tab["#example .pb-final"]).to_have_text(["Where is the flour?", "Where is the flower?"])


def test_fake_logits_phonemes_and_a_correction_that_reaches_the_context(tab, app, monkeypatch):
    tab.type_sentence("Could you open the window for me this morning?")
    tab.has_shown("#fake-text .pb-partial", "could you")
    expect(tab.lines).to_have_text(["Could you open the window for me this morning?"])
    row = tab["#inspector tbody tr"].nth(1)
    rival = row.locator("td").nth(1).inner_text()
    row.get_by_role("button").click()
    expect(tab.lines).to_have_text([rival])
    expect(row).to_contain_text("Chosen")

    llm = app.models.llm.get()
    prompts = []
    prompt = llm.prompt
    monkeypatch.setattr(llm, "prompt", lambda *given: prompts.append(given[:2]) or prompt(*given))
    tab.page.get_by_role("textbox", name="Context").fill("At home.")
    expect(tab["#settings-status"]).to_contain_text("no effect until the LLM is on")
    tab.page.get_by_label("Rerank with the LLM").check()
    tab.click("Decode the phonemes")
    expect(tab.lines.nth(1)).to_have_text("How are you today?")
    assert ("At home.", [rival]) in prompts
    tab.page.get_by_label("Roll earlier sentences in").uncheck()
    tab.say("thank you")
    assert ("At home.", []) in prompts

    assert tab.download("Download the transcript as Text").startswith(f"{rival}\nHow are")
    records = json.loads(tab.download("Download the transcript as JSON"))
    assert [record["corrected"] for record in records] == [True, False, False]
    tab.page.get_by_role("textbox", name="Or phonemes").fill("<b>hello")
    tab.click("Decode the phonemes")
    tab.alerts("'<b>hello' is not one of the model's phonemes")
    tab.type_sentence("a " * 600)
    tab.alerts("the limit is 1,000")
    tab.click("Clear the transcript")
    expect(tab.lines).to_have_count(0)
    tab.click("Undo clear")
    expect(tab.lines).to_have_count(3)


def test_hotwords_and_settings_with_their_mistakes(tab, tmp_path):
    tab.set_hotwords("Siobhan: {pronunciation: SH IH V AO N}")
    expect(tab["#hotwords table"]).to_contain_text(re.compile(r"SH IH V AO N.*\(given\)"))
    tab.set_hotwords("Anaya: 3\nBo: loud")
    tab.alerts("line 2")
    expect(tab["#hotwords table"]).to_contain_text("Siobhan")
    tab["#hotwords .cm-content"].fill("")
    (tmp_path / "names.yaml").write_text('"<i>Xiomara</i>": {pronunciation: Z IY OW M AA R AH}\n')
    tab.upload("Load", tmp_path / "names.yaml")
    expect(tab["#hotwords td"].first).to_have_text("<i>Xiomara</i>")
    tab.show("Fake logits")
    tab.page.get_by_role("textbox", name="Or phonemes").fill("K AO L | Z IY OW M AA R AH")
    tab.click("Decode the phonemes")
    expect(tab.lines).to_have_text(["Call <i>Xiomara</i>"])

    tab.open_panel("Search settings")
    beam = tab.page.get_by_label("number input for Beam size")
    tab.page.get_by_label("brain-to-text").check()
    expect(beam).to_have_value("1000")
    for text, message in (("beam_size: 9000", "from 1 to 7000"), ("beam_sise: 1", "line 1: There is no option")):
        (tmp_path / "config.yaml").write_text(text)
        tab.upload("Load config", tmp_path / "config.yaml")
        tab.alerts(message)
    (tmp_path / "config.yaml").write_text("beam_size: 77\nn_best: 2\nmodel: /elsewhere\n")
    tab.upload("Load config", tmp_path / "config.yaml")
    expect(tab["#config-status"]).to_contain_text("Left out model")
    expect(beam).to_have_value("77")
    saved = yaml.safe_load(tab.download("Save config"))
    assert saved.pop("hotwords") and saved == {"beam_size": 77, "n_best": 2, "llm": False}
    tab.type_sentence("I want to go to the sea.")  # its homophones make more than two rivals
    expect(tab.lines).to_have_count(2)
    expect(tab["#inspector tbody tr"]).to_have_count(2)


def test_uploads_of_every_kind_and_a_bad_one_costs_nothing(tab, english, tmp_path):
    tab.type_sentence("thank you")
    expect(tab.lines).to_have_count(1)
    tab.show("Upload")
    tab.click("Decode again")
    tab.alerts("Upload logits or phonemes first")
    moved = [0, *range(2, 41), 1]
    records = {
        "=1+1": {"logits": fake_logits("good morning to you", english)[:, moved], "text": "<b>good</b> evening to you"},
        "${x}{{y}}": {"logits": fake_logits("see you soon", english)[:, moved], "text": "See you soon."},
        "narrow": {"logits": np.zeros((3, 5))},
    }
    (tmp_path / "val.pkl").write_bytes(pickle.dumps(records))
    tab.upload("Upload logits or phonemes", tmp_path / "val.pkl")
    expect(tab["#upload-status"]).to_contain_text("order blank-phones-sil")
    tab.alerts("narrow: Logits have 5 columns")
    expect(tab["#upload-table"]).to_contain_text("Word error rate: 14.3%, on 2 of 3")
    expect(tab["#upload-table"]).to_contain_text("Reference: <b>good</b>")
    assert not list(Path(os.environ["GRADIO_TEMP_DIR"]).rglob("*.pkl"))
    tab.click("Replay ${x}{{y}}")
    expect(tab["#upload-text .pb-final"]).to_have_text("See you soon.")
    expect(tab["#upload-text .pb-final"]).to_be_in_viewport()
    expect(tab["#inspector h2"]).to_contain_text("${x}{{y}}")
    rival = tab["#inspector tbody tr"].nth(1)
    rival.get_by_role("button").click()
    expect(tab["#upload-table"]).to_contain_text(rival.locator("td").nth(1).inner_text())
    rows = list(csv.reader(io.StringIO(tab.download("Download the results as CSV"))))
    assert (rows[1][0], rows[1][3]) == ("'=1+1", "Good morning to you.")

    (tmp_path / "code.pkl").write_bytes(pickle.dumps(os.getcwd))
    tab.upload("Upload logits or phonemes", tmp_path / "code.pkl")
    tab.alerts(re.compile("^code.pkl: It asks for .*getcwd"))
    expect(tab["#upload-table"]).to_contain_text("Good morning")
    expect(tab.lines).to_have_text(["Thank you."])

    (tmp_path / "strings.csv").write_text("id;phonemes\na;Y EH S | P L IY Z\n")
    (tmp_path / "refs.tsv").write_text("a\tYes, please.\n")
    tab.upload("Upload logits or phonemes", tmp_path / "strings.csv")
    expect(tab["#upload-table"]).to_contain_text("No references")
    tab.upload("Add references", tmp_path / "refs.tsv")
    expect(tab["#upload-table"]).to_contain_text("Word error rate: 0.0%")
    tab.click("Use a synthetic sample")
    expect(tab["#upload-table tbody tr"]).to_have_count(4)


def test_a_visitors_own_model_with_either_engine(tab, app, tmp_path):
    folder = write_model(tmp_path / "model", {"ja": "J A", "nej": "N E J"})
    np.save(tmp_path / "x.npy", clean(Decoder.load(folder), "N E J SIL J A SIL"))
    tab.show("Upload")
    tab.open_panel("Your own model")
    tab.upload("Upload a model", *folder.iterdir())
    expect(tab["#upload-status"]).to_contain_text("Ready, with your model")
    tab.upload("Upload logits or phonemes", tmp_path / "x.npy")
    expect(tab["#upload-table"]).to_contain_text("Nej ja.")
    tab.page.get_by_label("flashlight").check()
    said = "The flashlight engine holds" if find_spec("flashlight") else "has no wheel"
    expect(tab["#upload-status"]).to_contain_text(said)
    tab.page.get_by_label("numba").check()
    expect(tab["#upload-status"]).not_to_contain_text(said)
    expect(tab["#upload-table"]).to_contain_text("numba")
    tab.click("Back to the app's model")
    tab.alerts("the model has 41 tokens")
    tab.page.get_by_label("Or a model folder").fill(str(folder))
    tab.page.keyboard.press("Enter")
    expect(tab["#upload-table"]).to_contain_text("Nej ja.")


def test_it_works_from_the_keyboard_and_fits_a_phone(tab):
    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.page.keyboard.press("Tab")
    tab.page.keyboard.press("Enter")
    expect(tab["#example mark"]).to_be_visible()
    reached = []
    for _ in range(60):
        tab.page.keyboard.press("Tab")
        reached.append(tab.page.evaluate("document.activeElement.innerText.trim().split('\\n')[0]"))
    assert {"● Record", "Fake logits", "Choose", "Apply", "Search settings"} <= set(reached)
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 375
    box = tab["#inspector"].bounding_box()
    assert 0 < box["x"] < box["x"] + box["width"] < 375
    assert tab.page.evaluate("Object.keys(localStorage).length") == 0
