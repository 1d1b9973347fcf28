"""HDF5, flat keys and JSON lines; the other keys of a record; and empty references."""

import json
import pickle

import h5py
import numpy as np
import pytest

from phonebeam import LogitsError, Utterance, read_utterances, with_references

PADDED = np.random.default_rng(0).normal(size=(2, 6, 5)).astype(np.float32)
LENGTHS = [4, 6]
TEXTS = ["Go home.", "Café"]
IDS = ["val_1", "val_1_1"]
TRIALS = list(zip(IDS, PADDED, LENGTHS, TEXTS, [7, 8], strict=True))


def check(path, ids=IDS):
    utterances = read_utterances(path)
    assert [utterance.id for utterance in utterances] == ids
    assert [utterance.reference for utterance in utterances] == TEXTS
    assert [utterance.metadata for utterance in utterances] == [{"block": n, "speaker": "T15"} for n in "78"]
    for utterance, frames, length in zip(utterances, PADDED, LENGTHS, strict=True):
        np.testing.assert_array_equal(utterance.logits, frames[:length])


@pytest.mark.parametrize("pattern", ["{id}_{name}", "{name}_{id}", "{id}/{name}", "{name}/{id}", "{id}.{name}"])
def test_flat_keys_make_records(tmp_path, pattern):
    arrays = {"speaker": "T15"}
    for identity, *values in TRIALS:
        for name, value in zip(("log_probs", "out_len", "transcription", "block"), values, strict=True):
            arrays[pattern.format(id=identity, name=name)] = value
    np.savez(tmp_path / "x.npz", **arrays)
    check(tmp_path / "x.npz")


def test_a_length_beside_a_bare_id_is_no_utterance_and_plain_ids_stay_whole(tmp_path):
    np.savez(tmp_path / "x.npz", a=PADDED[0], a_len=3, b=PADDED[1], b_len=[2])
    assert [(item.id, len(item.logits)) for item in read_utterances(tmp_path / "x.npz")] == [("a", 3), ("b", 2)]
    for ids in (["a_logits", "b_logits"], ["ann/001", "bo/001"], ["a", "a_len"]):
        np.savez(tmp_path / "x.npz", **dict(zip(ids, PADDED, strict=True)))
        assert [item.id for item in read_utterances(tmp_path / "x.npz")] == ids


def write_trials(path, folder="", name="logits"):
    with h5py.File(path, "w") as file:
        file.attrs["speaker"] = np.bytes_("T15")
        for identity, frames, length, text, block in TRIALS:
            group = file.create_group(folder + identity)
            group.create_dataset(name, data=frames, compression="gzip")
            group["seq_class_ids"] = np.arange(9)
            group["transcription"] = [*map(ord, text), 0, 0]
            group.attrs.update(out_len=length, block=block, sentence_label=text)


@pytest.mark.parametrize(("folder", "name"), [("", "logits"), ("day/", "log_probs"), ("", "scores")])
def test_hdf5_with_a_group_for_each_trial(tmp_path, folder, name):
    write_trials(tmp_path / "x.h5", folder, name)
    check(tmp_path / "x.h5", [folder + identity for identity in IDS])


def test_hdf5_with_a_dataset_for_each_trial_or_one_for_all(tmp_path):
    with h5py.File(tmp_path / "each.h5", "w") as file:
        for identity, frames, length, text, block in TRIALS:
            file[identity] = frames
            file[identity].attrs.update(length=length, text=text, block=block, speaker="T15")
    check(tmp_path / "each.h5")
    with h5py.File(tmp_path / "all.hdf5", "w") as file:
        file.update(logits=PADDED, ids=IDS, transcriptions=TEXTS, block=[7.0, 8.0], speaker="T15")
        file["logits"].attrs["lengths"] = LENGTHS
    check(tmp_path / "all.hdf5")


def test_a_data_set_of_neural_features_gives_references_but_nothing_to_decode(tmp_path):
    write_trials(tmp_path / "data.hdf5", name="input_features")
    with pytest.raises(LogitsError, match="texts but no logits"):
        read_utterances(tmp_path / "data.hdf5")
    paired = with_references([Utterance(name, PADDED[0]) for name in IDS[::-1]], tmp_path / "data.hdf5")
    assert [(item.reference, item.metadata["block"]) for item in paired] == [("Café", "8"), ("Go home.", "7")]


@pytest.mark.parametrize("kind", ["link", "raw", "virtual", "huge"])
def test_hdf5_reads_no_other_file_and_allocates_no_more_than_the_limit(tmp_path, kind):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["data"] = PADDED[0]
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["a"] = h5py.SoftLink("/z")
        if kind == "link":
            file["z"] = h5py.ExternalLink(other, "data")
        elif kind == "raw":
            file.create_dataset("z", (6, 5), "f4", external=[(other, 0, 120)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((6, 5), "f4")
            layout[:] = h5py.VirtualSource(other, "data", (6, 5))
            file.create_virtual_dataset("z", layout)
        else:
            file.create_dataset("z", (10**9, 41), "f4", chunks=(10, 41))
    with pytest.raises(LogitsError, match="limit" if kind == "huge" else "kept in another file"):
        read_utterances(tmp_path / "x.h5")


def test_a_truncated_hdf5_file_is_named_as_damaged(tmp_path):
    write_trials(tmp_path / "x.h5")
    (tmp_path / "x.h5").write_bytes((tmp_path / "x.h5").read_bytes()[:3000])
    with pytest.raises(LogitsError, match=r"x\.h5 is truncated"):
        read_utterances(tmp_path / "x.h5")


def test_other_keys_come_from_records_columns_and_padded_batches(tmp_path):
    names = ("id", "logits", "length", "text", "block")
    records = [dict(zip(names, trial, strict=True), speaker="T15", features=np.ones((3, 3))) for trial in TRIALS]
    columns = {name: [record[name] for record in records] for name in names}
    batches = {name: [np.array(values)] for name, values in columns.items()}
    for content in (records, columns | {"speaker": "T15"}, batches | {"speaker": ["T15"]}):
        (tmp_path / "x.pkl").write_bytes(pickle.dumps(content))
        check(tmp_path / "x.pkl")


ROWS = [
    {"Day": 1, "trial_num": 0, "pred_phonemes": "G OW | ", "transcription": "Go."},
    {"Day": 2, "trial_num": 0, "pred_phonemes": ["N", "OW", " | "], "transcription": "No."},
]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.jsonl", "".join(json.dumps(row) + "\n\n" for row in ROWS)),
        ("x.txt", "\n".join(map(json.dumps, ROWS))),
        ("x.json", json.dumps(ROWS, indent=1)),
        ("x.json", json.dumps({key: [row[key] for row in ROWS] for key in ROWS[0]})),
        ("x.csv", "Day,trial_num,pred_phonemes,transcription\n1,0,G OW |,Go.\n2,0,N OW |,No.\n"),
    ],
)
def test_strings_in_json_are_read_as_in_a_table(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    read = [
        (item.id, " ".join(item.phonemes.split()), item.reference, item.metadata)
        for item in read_utterances(tmp_path / name)
    ]
    assert read == [
        ("1_0", "G OW |", "Go.", {"Day": "1", "trial_num": "0"}),
        ("2_0", "N OW |", "No.", {"Day": "2", "trial_num": "0"}),
    ]


def test_bare_json_strings_are_read_and_other_json_is_refused(tmp_path):
    (tmp_path / "x.json").write_text('{"a": "G OW", "b": "N OW"}')
    assert [(item.id, item.phonemes) for item in read_utterances(tmp_path / "x.json")] == [("a", "G OW"), ("b", "N OW")]
    (tmp_path / "x.json").write_text('{"prediction": [4, 7], "text": "go home"}')
    with pytest.raises(LogitsError, match="Expected the key 'phonemes'"):
        read_utterances(tmp_path / "x.json")


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("text", "utt_01\nutt_02 go\n", ""),
        ("x.tsv", "utt_01\t\nutt_02\tgo\n", ""),
        ("x.csv", "id,text\nutt_01,\nutt_02,go\n", ""),
        ("x.csv", "utt_01||\nutt_02|Go|go\n", ""),
        ("x.trn", "(utt_01)\ngo (utt_02)\n", ""),
        ("x.txt", "\ngo\n", ""),
        ("x.json", '{"utt_01": "", "utt_02": "go"}', ""),
        ("x.json", '{"utt_01": null, "utt_02": "go"}', None),
        ("text", "utt_02 go\n", None),
    ],
)
def test_an_empty_reference_is_not_a_missing_one(tmp_path, name, text, first):
    (tmp_path / name).write_text(text)
    utterances = [Utterance.from_phonemes(identity, "") for identity in ("utt_01", "utt_02")]
    assert [item.reference for item in with_references(utterances, tmp_path / name)] == [first, "go"]
