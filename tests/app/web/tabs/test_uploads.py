"""The Upload tab shows only what is true."""

import csv
import http.client
import io
import json
import os
import re
import shutil
import time
from pathlib import Path
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from phonebeam import Decoder, PhonebeamError, fake_logits
from phonebeam_app.web.state.uploaded_audio import UploadedAudio
from toy import clean, write_model

UPLOAD = "Upload logits or phonemes"


def test_a_table_and_its_corrections_stay_until_something_new_has_worked(tab, english, tmp_path):
    frames = fake_logits("good morning", english)
    np.savez(tmp_path / "good.npz", a=frames, b=frames, c=frames[:, :5])
    table = tab["#upload-table"]
    tab.show("Upload")
    tab.upload(UPLOAD, tmp_path / "good.npz")
    tab.write("Type over morning", "night")
    expect(table).to_contain_text("Good night. (corrected)")
    (tmp_path / "refs.txt").write_text("a\tgood night\n")
    for name, wrong in {"narrow": frames[:, :40], "turned": frames.T, "nan": frames * np.nan}.items():
        np.save(tmp_path / name, wrong)
    for name in ("narrow.npy", "turned.npy", "nan.npy", "refs.txt"):
        tab.upload(UPLOAD, tmp_path / name)
        tab.alerts(f"Nothing in {name} could be decoded")
    tab.open_panel("Your own model")
    tab.upload("Upload a model", *write_model(tmp_path / "model", {"go": "G OW"}).iterdir())
    tab.alerts("The next file will be decoded with your model")
    expect(table).to_contain_text("From good.npz, with the numba engine and the app's model")
    tab.upload("Add references", tmp_path / "refs.txt")
    expect(table.locator("h3")).to_have_text(
        "Word error rate: 50.0% (0.0% as corrected), on 1 of 3 utterances (1 without a reference, 1 failed)"
    )
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    tab.click("Back to the app's model")
    expect(tab["#upload-status"]).to_contain_text("2 of 3")
    rows = list(csv.DictReader(io.StringIO(tab.download("Download the results as CSV"))))
    assert [(row["text"], row["corrected"], row["problem"][:13]) for row in rows] == [
        ("Good night.", "yes", ""),
        ("Good morning.", "no", ""),
        ("", "no", "Logits have 5"),
    ]
    assert [(row["errors"], row["wer"], row["total_wer"]) for row in rows[:2]] == [
        ("1", "50.0", "50.0"),
        ("", "", "50.0"),
    ]
    assert float(rows[0]["lm_weight"]) == english.options.lm_weight
    tab.click("Use a synthetic sample")
    tab.click("Undo upload")
    expect(table).to_contain_text("Good night. (corrected)")

    (tmp_path / "wrong.txt").write_text("a\tsomething else\n")
    tab.upload("Add references", tmp_path / "wrong.txt")
    expect(tab["#upload-status"]).to_contain_text("They replace 1 that differed")
    tab.click("Decode again")
    expect(tab["#upload-status"]).to_contain_text("2 of 3")
    tab.click("Undo references")
    expect(table.locator("h3")).to_contain_text("50.0% (0.0% as corrected)")
    tab.click("Undo references")
    expect(table.locator("h3")).to_contain_text("No references")
    tab.click("Undo correction")
    expect(table).not_to_contain_text("Good night.")


def test_what_arrives_during_a_decode_waits_its_turn(tab, english, tmp_path, monkeypatch):
    find = Decoder.find_columns
    monkeypatch.setattr(Decoder, "find_columns", lambda *given: time.sleep(0.5) or find(*given))
    tab.show("Upload")
    for name in ("first", "second"):
        np.save(tmp_path / f"{name}.npy", fake_logits(f"the {name} file", english))
        tab.upload(UPLOAD, tmp_path / f"{name}.npy")
        tab.page.wait_for_timeout(200)
    tab.page.get_by_label("Column order").click()
    tab.page.get_by_role("option", name="phones-sil-blank").click()
    expect(tab["#upload-table"]).to_contain_text("From second.npy")
    expect(tab["#upload-table"]).not_to_contain_text("The second file")


def test_a_models_files_can_come_one_by_one_under_their_own_names(tab, app, tmp_path):
    folder = write_model(tmp_path / "model", {"ja": "J A", "nej": "N E J"})
    np.save(tmp_path / "x.npy", clean(Decoder.load(folder), "N E J SIL J A SIL"))
    (tmp_path / "capitals.txt").write_text("Ja\n")
    tab.show("Upload")
    tab.open_panel("Your own model")
    (tmp_path / "broken.arpa").write_text("\\data\\\nbroken\n")
    tab.upload("Upload a model", tmp_path / "broken.arpa")
    tab.alerts("So far there is broken.arpa")
    tab.upload("Upload a model", shutil.copy(folder / "tokens.txt", tmp_path / "phones.txt"))
    expect(tab["#upload-status"]).to_contain_text("phones.txt; its tokens are taken as spelling")
    expect(tab["#upload-model-status"]).to_contain_text("Left out broken.arpa")
    tab.upload("Upload a model", shutil.copy(folder / "lexicon.txt", tmp_path / "lexicon_phones.txt"))
    tab.upload("Upload a model", shutil.copy(folder / "lm.arpa", tmp_path / "lm.kenlm"), tmp_path / "capitals.txt")
    expect(tab["#upload-status"]).to_contain_text("lexicon_phones.txt, phones.txt, lm.kenlm, capitals.txt")
    tab.upload(UPLOAD, tmp_path / "x.npy")
    expect(tab["#upload-table"]).to_contain_text("Nej Ja.")

    for lose in (app.go_idle, app.restart):
        lose()
        tab.settle()
        expect(tab["#upload-model-status"]).to_contain_text("no longer has your model")
        tab.click("Use a synthetic sample")
        tab.alerts("Nothing was decoded")
    tab.click("Back to the app's model")
    expect(tab["#upload-model-status"]).to_be_hidden()


def test_equal_uploads_are_separate_files(app):
    body = '--x\r\nContent-Disposition: form-data; name="files"; filename="../a.npy"\r\n\r\nsame\r\n--x--\r\n'
    paths = []
    for _ in range(2):
        connection = http.client.HTTPConnection(urlsplit(app.address).netloc)
        connection.request("POST", "/gradio_api/upload", body, {"Content-Type": "multipart/form-data; boundary=x"})
        paths += map(Path, json.loads(connection.getresponse().read()))
    paths[0].unlink()
    assert paths[1].name == "a.npy" and paths[1].read_text() == "same"


def test_a_message_never_shows_the_servers_temporary_folder(tab, tmp_path):
    (tmp_path / "broken.npy").write_bytes(b"no array")
    (tmp_path / "lm.arpa").write_text("\\data\\\nbroken\n")
    tab.show("Upload")
    tab.upload(UPLOAD, tmp_path / "broken.npy")
    tab.alerts(re.compile("^broken.npy"))
    tab.open_panel("Your own model")
    tab.upload("Upload a model", tmp_path / "lm.arpa")
    tab.alerts("So far there is lm.arpa")
    assert Path(os.environ["GRADIO_TEMP_DIR"]).name not in tab["body"].inner_text()


def test_several_files_are_merged_and_inspect_says_why_a_reference_lost(tab, english, tmp_path):
    for seed, name in enumerate("ab"):
        np.savez(tmp_path / name, first=fake_logits("i want two go", english, 1.0, seed))
    (tmp_path / "texts.tsv").write_text("first\tI want two go\n")
    tab.show("Upload")
    tab.upload("Merge several models' files", tmp_path / "a.npz", tmp_path / "b.npz")
    expect(tab["#upload-table"]).to_contain_text("a.npz + b.npz, merged")
    expect(tab["#upload-table"]).to_contain_text("I want to go.")
    tab.upload("Add references", tmp_path / "texts.tsv")
    expect(tab["#inspector"]).to_contain_text("Model error: the reference scores")


def test_live_takes_a_phones_lossless_recording_but_no_file_that_was_not_uploaded(tab, clips, tmp_path):
    with av.open(str(tmp_path / "memo.m4a"), "w") as file:
        stream = file.add_stream("alac", 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32(clips["greeting"])[None], "fltp", "mono")
        frame.rate = 16_000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    tab.upload("Decode a file…", tmp_path / "memo.m4a")
    expect(tab.lines).to_contain_text(["how are you feeling today"])
    with pytest.raises(PhonebeamError, match="no longer has that file"):
        UploadedAudio(str(tmp_path / "memo.m4a"))
