"""Letters and pieces whose blank is not where their token list has it."""

import numpy as np
import pytest

from phonebeam import Decoder
from toy import write_arpa

LETTERS = list(" abcdefghijklmnopqrstuvwxyz'")
PIECES = ["<unk>", "▁go", "▁home", "▁now", "▁we", *LETTERS[1:]]


def frames_of(said, columns, gap=2):
    path = [column for token in said for column in [columns.index("_")] * gap + [columns.index(token)]]
    return 10 * np.eye(len(columns))[path] + np.random.default_rng(0).normal(size=(len(path), len(columns)))


@pytest.mark.parametrize(("names", "said"), [(LETTERS, "we go home now"), (PIECES, ["▁we", "▁go", "▁home", "▁now"])])
@pytest.mark.parametrize("is_listed_first", [False, True])
def test_a_blank_at_the_other_end_is_found(names, said, is_listed_first):
    listed, real = ["_", *names], [*names, "_"]
    if not is_listed_first:
        listed, real = real, listed
    decoder = Decoder.load(tokens=listed, blank_token="_")
    frames = frames_of(said, real)
    session = decoder.session()
    assert not session.feed(frames[:4]).stable_text
    for result in (decoder.decode(frames), session.finish(frames[4:]), *decoder.decode_batch([frames, frames[:3]])[:1]):
        assert result.text == "we go home now"
        assert "acts like the blank" in result.notices[0]
    assert decoder.decode(frames, columns="model").text != "we go home now"


def test_a_lexicon_tells_a_moved_blank_from_a_swapped_one_and_without_one_there_is_a_notice(tmp_path):
    write_arpa(tmp_path / "lm.arpa", dict.fromkeys(["we", "go", "home", "now"], -1.0))
    listed = ["_", *LETTERS]
    moved = [*LETTERS[:9], "_", *LETTERS[9:]]
    with_lm = Decoder.load(tokens=listed, lm=tmp_path / "lm.arpa")
    for real in (moved, [LETTERS[-1], *LETTERS[:-1], "_"]):
        assert with_lm.decode(frames_of("we go home now", real)).text == "we go home now"
    assert "may be wrong" in Decoder.load(tokens=listed).decode(frames_of("we go home now", moved)).notices[0]


@pytest.mark.parametrize("gap", [0, 1, 5])
def test_right_frames_stay_as_they_are(gap):
    listed = [*LETTERS, "_"]
    decoder = Decoder.load(tokens=listed, blank_token="_")
    for text in ("a b c d e f g h", "banana", "mama papa", "i am a", "no", "abracadabra"):
        result = decoder.decode(frames_of(text, listed, gap))
        assert result.text == text
        assert not result.notices or text in ("banana", "mama papa", "abracadabra")
