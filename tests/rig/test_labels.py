import json
import time

from phonebeam import fake_logits
from phonebeam.training import make_label
from rig_tools import Rig, serving

PYTORCH_ORDER = [0, *range(2, 41), 1]


def test_a_correction_of_an_earlier_sentence_gets_its_label(english, redis_server):
    frames = english.phoneme_frames("AY SIL L IH V SIL HH IY R SIL")
    with serving(english, redis_server.port, columns="blank-phones-sil"):
        time.sleep(0.002)
        rig = Rig(redis_server.port)
        first = rig.send(frames[:7, PYTORCH_ORDER])["request"]
        final = rig.say(frames[7:, PYTORCH_ORDER])
        rig.say(fake_logits("thank you", english)[:, PYTORCH_ORDER])
        assert 0 < float(final["confidence"]) <= min(map(float, final["confidences"].split()))

        def correct(**fields):
            return rig.ask("correct", "output_label", **{"sentence": final["request"]} | fields)

        label = json.loads(correct(text="I live, hear?")["label"])
        assert (label["first_request"], label["request"]) == (first, final["request"])
        assert (label["text"], label["corrected"], label["notices"]) == ("i live hear", True, [])
        assert " ".join(label["phonemes"]) == "AY SIL L IH V SIL HH IY R SIL"
        # A string's phonemes stand in every third frame.
        assert all(start <= 3 * index + 1 < end for index, (_, start, end) in enumerate(label["tokens"]))
        assert [word for word, _, _ in label["words"]] == ["i", "live", "hear"]
        assert not json.loads(correct(text=final["display"])["label"])["corrected"]
        assert "last 500 finals" in correct(text="no", sentence="1-1")["error"]
        assert "needs the field `text`" in correct()["error"] and "UTF-8" in correct(text=b"\xe9")["error"]


def test_a_label_says_what_it_lacks_and_keeps_a_number_as_it_was_said(english):
    frames = fake_logits("it costs a hundred and five dollars", english)
    result = english.decode(frames)
    assert make_label(english, result, "It cost $105.", frames)["text"] == "it cost a hundred and five dollars"
    for label in (make_label(english, result, "Go."), make_label(english, result, "Go.", frames[:1])):
        assert (label["phonemes"], label["tokens"], len(label["notices"])) == (["G", "OW", "SIL"], None, 1)
    assert make_label(english, result, "", frames)["phonemes"] == []
