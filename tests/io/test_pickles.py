import collections
import os
import pickle
import time

import numpy as np
import pytest
import torch

from phonebeam import LogitsError, read_logits

FRAMES = [np.random.default_rng(size).normal(size=(size, 4)).astype(np.float32) for size in (5, 2, 3)]
TEXTS = ["one two", "é", "three"]
LENGTHS = [5, 2, 3]


def padded(items):
    return np.stack([np.pad(item, [(0, 6 - len(item)), (0, 0)], constant_values=np.nan) for item in items])


def codes(texts):
    return np.array([[*map(ord, text), 0, 120, *[0] * (9 - len(text))] for text in texts])


LAYOUTS = {
    "records": [
        {"logits": padded([x])[0], "adjusted_lens": np.array([len(x)]), "transcription": codes([text])[0], "day": 3}
        for x, text in zip(FRAMES, TEXTS, strict=True)
    ],
    "tensor records": [
        {
            "logits": torch.tensor(padded([x]), requires_grad=True),
            "adjusted_len": torch.tensor(len(x)),
            "transcription": torch.tensor(codes([text])[0]),
        }
        for x, text in zip(FRAMES, TEXTS, strict=True)
    ],
    "per trial": {"logits": padded(FRAMES), "logitLengths": np.array(LENGTHS), "transcriptions": codes(TEXTS)},
    "cues": collections.defaultdict(list, decoded_logits=[x[None] for x in FRAMES], cue_sentence=np.array(TEXTS)),
    "per batch": {
        "logits": [padded(FRAMES[:2]), np.asfortranarray(padded(FRAMES[2:]))],
        "n_time_steps": [np.array(LENGTHS[:2]), np.array(LENGTHS[2:])],
        "transcription": [codes(TEXTS[:2]), codes(TEXTS[2:])],
        "loss": np.float64(0.5),
    },
    "plain lists": {"logits": [x.tolist() for x in FRAMES], "text": [text.encode() for text in TEXTS], "seen": {1, 2}},
    "object array": np.array([{"logits": x, "text": text} for x, text in zip(FRAMES, TEXTS, strict=True)]),
}
WRITERS = {
    **{f"{n}.pkl": lambda data, path, n=n: path.write_bytes(pickle.dumps(data, n)) for n in (0, 2, 4, 5)},
    "zip.pt": torch.save,
    "old.pt": lambda data, path: torch.save(data, path, _use_new_zipfile_serialization=False),
    "object.npy": lambda data, path: np.save(path, np.asarray(data, object)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_in_every_container(tmp_path, layout, name):
    WRITERS[name](LAYOUTS[layout], tmp_path / name)
    utterances = read_logits(tmp_path / name)
    assert [utterance.reference for utterance in utterances] == TEXTS
    assert [utterance.id for utterance in utterances] == [f"{name.split('.')[0]}_{n}" for n in range(3)]
    assert all(np.array_equal(utterance.logits, x) for utterance, x in zip(utterances, FRAMES, strict=True))


def test_ids_contexts_views_and_bfloat16(tmp_path):
    whole = torch.arange(24.0).reshape(4, 6).bfloat16()
    torch.save({("day", 2): {"logits": whole.T[1:, ::2], "context": "At home."}, 7: whole}, tmp_path / "x.pt")
    first, second = read_logits(tmp_path / "x.pt")
    assert (first.id, first.context, first.reference, second.id) == ("day_2", "At home.", None, "7")
    assert first.logits.tolist() == whole.T[1:, ::2].tolist()


class Command:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


@pytest.mark.parametrize("name", WRITERS)
def test_code_is_refused_by_name_and_never_run(tmp_path, name):
    WRITERS[name]({"logits": FRAMES, "extra": Command(tmp_path / "ran")}, tmp_path / name)
    with pytest.raises(LogitsError, match=r"mkdir', which was not run"):
        read_logits(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_code_inside_a_tensors_own_pickle_is_refused(tmp_path):
    class Smuggler:
        def __reduce__(self):
            return torch.storage._load_from_bytes, (pickle.dumps(Command(tmp_path / "ran")),)

    (tmp_path / "x.pkl").write_bytes(pickle.dumps(Smuggler()))
    with pytest.raises(LogitsError, match="mkdir"):
        read_logits(tmp_path / "x.pkl")
    assert not (tmp_path / "ran").exists()


def doubled(value, times, kind):
    for _ in range(times):
        value = kind([value] * 100)
    return value


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps([[0.0] * 100_000] * 100_000),
        pickle.dumps(doubled(0.0, 9, list)),
        pickle.dumps(torch.zeros(1).expand(10**7, 10**4)),
        b"\x80\x04}" + pickle.dumps(doubled(0, 9, tuple), 3)[2:-1] + b"K\1s.",
        b"\x80\x04}K\1" + b"\x85" * 200_000 + b"K\1s.",
        b"\x80\x05\x96" + (2**40).to_bytes(8, "little"),
        b"\x80\x02Nr\xff\xff\xff\x7f.",
    ],
    ids=["wide", "deep", "strided", "tuple key", "nested key", "long bytes", "far memo"],
)
def test_a_small_file_cannot_ask_for_much(tmp_path, data):
    (tmp_path / "x.pkl").write_bytes(data)
    began = time.process_time()
    with pytest.raises(LogitsError):
        read_logits(tmp_path / "x.pkl")
    assert time.process_time() - began < 30  # against a hang; each takes well under a second


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([{"scores": FRAMES[0]}], "Expected the key 'logits'.*scores"),
        ({"logits": FRAMES, "transcriptions": TEXTS[:2]}, "'transcriptions' must have one entry for each of the 3"),
        ({"logits": FRAMES, "logitLengths": [5, 2, 4]}, "'logitLengths'.* to the 3 frames, not 4"),
        ({"logits": FRAMES, "text": [1.5, 2.5, 3.5]}, "'text' must be text"),
        ("words", "found str"),
    ],
)
def test_another_layout_names_what_is_missing(tmp_path, data, message):
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(data))
    with pytest.raises(LogitsError, match=message):
        read_logits(tmp_path / "x.pkl")


@pytest.mark.parametrize(
    "key", ["input_lengths", "output_lengths", "lens", "encoded_lengths", "encoder_out_lens", "Logit_Lens"]
)
def test_the_usual_names_of_lengths(tmp_path, key):
    np.savez(tmp_path / "x.npz", logits=np.ones((2, 9, 3)), seq_len=[1, 1], **{key: [4, 9]})
    assert [len(utterance.logits) for utterance in read_logits(tmp_path / "x.npz")] == [4, 9]


def test_a_count_of_input_bins_is_no_length(tmp_path):
    path = tmp_path / "x.pkl"
    for logits in ([np.ones((5, 3)), np.ones((7, 3))], [np.ones((1, 5, 3)), np.ones((1, 7, 3))]):
        path.write_bytes(pickle.dumps({"logits": logits, "n_time_steps": [34, 42], "seq_len": [2, 3]}))
        assert [len(utterance.logits) for utterance in read_logits(path)] == [5, 7]
    path.write_bytes(pickle.dumps({"logits": np.ones((2, 7, 3)), "n_time_steps": [34, 42]}))
    with pytest.raises(LogitsError, match="n_time_steps"):  # where the padding begins is unknown
        read_logits(path)
