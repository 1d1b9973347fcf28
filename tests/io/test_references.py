"""References in the field's layouts reach the right utterances."""

import json
import pickle

import numpy as np
import pytest

from phonebeam import LogitsError, Utterance, spoken_words, with_references

NAMED = ["19-198-0000", "19-198-0001"]
NUMBERED = ["arr_0", "arr_1"]
A, B = NAMED


def paired(path, ids):
    utterances = with_references([Utterance.from_phonemes(name, "") for name in ids], path)
    return [utterance.reference and " ".join(spoken_words(utterance.reference)) for utterance in utterances]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("text", f"{B} NO WAY\n{A} GO HOME\n19-198-0002 OTHER\n"),
        ("x.txt", f"References of session 3\n\n{B}  NO WAY\n{A} GO HOME\n"),
        ("x.txt", f"{B}: No way.\n{A}: Go, home!\n"),
        ("x.trn", f"no way ({B})\ngo home ({A})\n"),
        ("x.transcription", f"<s> no way </s> ({B})\n<s> go home </s> ({A})\n"),
        ("txt.done.data", f'( {B} "No way." )\n( {A} "Go home." )\n'),
        ("metadata.csv", f"{B}|No 1|No way\n{A}|Go, 2|Go, home\n"),
        ("x.csv", f'{B},No way\n{A},"Go, home"\n'),
        ("x.tsv", f"no way\t{B}\ngo home\t{A}\n"),
        ("x.stm", f";; c\n{B} 1 s 0.0 1.0 <o,f0> no way\n{A} 1 s 2.0 3.0 home\n{A} 1 s 0.5 1.0 go\n"),
        ("x.ctm", f"{B} 1 0.1 0.2 no\n{B} 1 0.4 0.2 way 0.9\n{A} A 0.1 0.2 go\n{A} A 0.5 0.2 home\n"),
        ("x.csv", f"file,text\nclips/{B}.wav,no way\nC:\\clips\\{A}.FLAC,go home\n"),
        *(("x.csv", f"{key};Text\n{B};no way\n{A};go home\n") for key in ("trial_id", "Name", "path", "whatever")),
        ("x.csv", f",id,recording,text\n0,7,{B},no way\n1,8,{A},go home\n"),
        ("x.tsv", f"client_id\tpath\tsentence\nab\t{B}.mp3\tNo way\nab\t{A}.mp3\tGo home\n"),
        ("x.csv", f"id,text,ground_truth\n{B},wrong,no way\n{A},wrong,go home\n"),
        ("x.csv", f"id,target,sentence\n{B},N OW W EY,no way\n{A},G OW HH OW M,go home\n"),
        ("x.csv", "speaker,text\nann,go home\nann,no way\n"),
        ("x.json", json.dumps({B: "no way", A: "go home"}, indent=1)),
        ("x.json", json.dumps(["go home", "no way"])),
        (
            "x.json",
            f'{{"audio_filepath": "/d/{B}.wav", "text": "no way"}}\n{{"audio_filepath": "{A}.wav", "text": "go home"}}',
        ),
        ("x.txt", "1. Go home\n2. No way\n"),
        ("x.csv", "Go, home\nNo way\n"),
    ],
)
def test_each_layout_gives_each_utterance_its_words(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert paired(tmp_path / name, NAMED) == ["go home", "no way"]


@pytest.mark.parametrize("text", ["id,text\n1,no way\n0,go home\n", "2\tno way\n1\tgo home\n", "1 no way\n0 go home\n"])
def test_row_numbers_stand_for_numbered_arrays(tmp_path, text):
    (tmp_path / "x.txt").write_text(text)
    assert paired(tmp_path / "x.txt", NUMBERED) == ["go home", "no way"]


@pytest.mark.parametrize(
    "content",
    [
        ["go home", "no way"],
        np.array(["go home", "no way"]),
        {"arr_1": "no way", "arr_0": "go home"},
        {"id": [1, 0], "text": ["no way", "go home"]},
        [{"sentence": "go home"}, {"sentence": "no way"}],
        np.array([[*b"go home", 0], [*b"no way", 0, 0]]),
    ],
)
def test_pickled_references(tmp_path, content):
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(content))
    assert paired(tmp_path / "x.pkl", NUMBERED) == ["go home", "no way"]


def test_a_folder_of_transcripts(tmp_path):
    (tmp_path / "19").mkdir()
    (tmp_path / "19" / "19-198.trans.txt").write_text(f"{A} GO HOME\n")
    (tmp_path / f"{B}.txt").write_text("0 46797 No\nway\n")
    assert paired(tmp_path, NAMED) == ["go home", "no way"]


@pytest.mark.parametrize(
    ("ids", "text", "words"),
    [
        (["go"], "go home\n", ["go home"]),
        (NUMBERED, "20 dogs\n3.5 cats\n", ["twenty dogs", "three point five cats"]),
        (NAMED, "go (home)\nno (way)\n", ["go home", "no way"]),
    ],
)
def test_words_are_not_taken_for_ids(tmp_path, ids, text, words):
    (tmp_path / "x.txt").write_text(text)
    assert paired(tmp_path / "x.txt", ids) == words


@pytest.mark.parametrize(
    ("ids", "text", "cause"),
    [
        (NUMBERED, f"{A} GO HOME\n{B} NO WAY\n", "none of the utterances' ids"),
        (NAMED, "file,text\nx.wav,go\ny.wav,no\n", "none of the utterances' ids"),
        (NUMBERED, "id,text\n1,go\n5,no\n", "none of the utterances' ids"),
        (["a", "b"], "path,text\nx/a.wav,go\ny/a.wav,no\n", "none of the utterances' ids"),
        (["arr_0", "arr_0"], "arr_0\tgo\n", "Several utterances"),
        (NAMED, f"file,seconds\n{A},1.5\n{B},2\n", "no column named 'text'"),
        (NAMED, "x,y,go home\nz,y,no way\n", "need a header"),
    ],
)
def test_a_doubtful_pairing_is_refused(tmp_path, ids, text, cause):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(LogitsError, match=cause):
        paired(tmp_path / "x.csv", ids)
