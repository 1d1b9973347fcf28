"""What NumPy, pickle and torch really write, and tensors as programs hold them."""

import pickle
from collections import defaultdict
from functools import partial

import numpy as np
import pytest
import torch

from phonebeam import LogitsError, fake_logits, read_logits
from phonebeam.training import evaluate

ARRAYS = list(np.random.default_rng(0).random((3, 4, 5), np.float32))
SAVERS = {
    "x.pkl": lambda array, file: pickle.dump(array, file),
    "records.pkl": lambda array, file: pickle.dump({"logits": array, "text": np.str_("")}, file),
    "x.npy": lambda array, file: np.save(file, array),
    "objects.npy": lambda array, file: np.save(file, {"logits": array}),
    "x.npz": lambda array, file: np.savez(file, array),
    "x.pt": lambda array, file: torch.save(torch.tensor(array), file),
    "old.pt": lambda array, file: torch.save(torch.tensor(array), file, _use_new_zipfile_serialization=False),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_object_that_was_saved_to_one_file_is_read(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        for array in ARRAYS:
            SAVERS[name](array, file)
    utterances = read_logits(tmp_path / name)
    assert (
        np.array_equal([utterance.logits for utterance in utterances], ARRAYS)
        and len({utterance.id for utterance in utterances}) == 3
    )


def test_a_later_object_is_never_passed_over(tmp_path):
    path = tmp_path / "x.pkl"
    for later, cause in ((pickle.dumps(ARRAYS[1])[:-9], "truncated"), (pickle.dumps(np.array([2, 3])), "Object 2")):
        path.write_bytes(pickle.dumps(ARRAYS[0]) + later)
        with pytest.raises(LogitsError, match=cause):
            read_logits(path)


@pytest.mark.parametrize("axes", [(1, 0, 2), (2, 0, 1), (0, 2, 1), (2, 1, 0)])
def test_a_transposed_batch_in_protocol_5(tmp_path, axes):
    batch = np.array(ARRAYS).transpose(axes)
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(batch, 5))
    assert np.array_equal([utterance.logits for utterance in read_logits(tmp_path / "x.pkl")], batch)


@pytest.mark.parametrize("legacy", [False, True])
def test_a_defaultdict_and_unsigned_tensors_under_torch(tmp_path, legacy):
    content = defaultdict(dict)
    content["a"] |= {"logits": torch.tensor(ARRAYS[0]), "counts": defaultdict(int)}
    content["a"] |= {
        "length": torch.tensor(2, dtype=torch.uint16),
        "text": torch.tensor([0x4E00, 98, 0]).to(torch.uint16),
    }
    torch.save(content, tmp_path / "x.pt", _use_new_zipfile_serialization=not legacy)
    [utterance] = read_logits(tmp_path / "x.pt")
    assert (utterance.id, utterance.reference) == ("a", "\u4e00b") and np.array_equal(utterance.logits, ARRAYS[0][:2])


def test_lists_of_tensors_and_batches_of_one(english):
    tensor = partial(torch.tensor, dtype=torch.bfloat16, requires_grad=True)
    frames = fake_logits("go home", english)
    rows = list(map(tensor, frames))
    lengths = [tensor(len(frames))]
    assert english.decode(rows).text == english.decode_batch([tensor(frames[None])], lengths)[0].text == "go home"
    assert evaluate(english, [rows], lengths, [tensor([*b"go home", 0])]).wer == 0
    session = english.session()
    session.feed(tensor(frames[None, :9]))
    assert session.finish(frames[9:, None]).text == "go home"
