import pytest

from phonebeam import Result, Sentence, Status, Word, to_srt, to_vtt


def sentence(text, start):
    words = tuple(Word(word, 10 * index, 10 * index + 8, 1.0) for index, word in enumerate(text.split()))
    return Sentence.from_result(Result(text, words, (), Status.OK, 0), start, 0.02)


def test_cues_are_numbered_timed_and_never_overlap():
    sentences = [sentence("good morning", 3599.9), sentence("hello", 3600.4)]
    assert to_srt(sentences) == (
        "1\n00:59:59,900 --> 01:00:00,400\ngood morning\n\n2\n01:00:00,400 --> 01:00:00,960\nhello\n\n"
    )
    assert to_vtt(sentences[1:]) == "WEBVTT\n\n01:00:00.400 --> 01:00:00.960\nhello\n\n"


def test_a_long_sentence_becomes_short_cues_with_every_word():
    text = " ".join(f"word{number}" for number in range(60))
    cues = [cue.split("\n")[2:] for cue in to_srt([sentence(text, 0)]).strip().split("\n\n")]
    assert " ".join(line for cue in cues for line in cue) == text
    assert all(len(cue) <= 2 and max(map(len, cue)) <= 42 for cue in cues)


def test_a_users_spelling_stays_text():
    assert "&lt;b&gt;R&amp;D" in to_vtt([sentence("<b>R&D", 0)])
    assert "<" not in to_srt([sentence("<b>R&D", 0)])


def test_no_cue_takes_three_lines():
    texts = ["a" * 20, "b" * 25, "c" * 20]
    words = tuple(Word(text, index, index + 1, 1.0) for index, text in enumerate(texts))
    sentence = Sentence.from_result(Result(" ".join(texts), words, (), Status.OK, 3), 0, 0.5)
    assert [cue.count("\n") for cue in to_srt([sentence]).strip().split("\n\n")] == [2, 3]


def cues_of(text, written=None, pause_before=100):
    starts = [10 * index + 50 * (index >= pause_before) for index in range(len(text.split()))]
    words = tuple(Word(word, start, start + 8, 1.0) for word, start in zip(text.split(), starts, strict=True))
    srt = to_srt([Sentence.from_result(Result(text, words, (), Status.OK, 0, written=written), 0, 0.02)])
    return [cue.split("\n")[1:] for cue in srt.strip().split("\n\n")]


def test_cues_break_at_punctuation_and_pauses():
    text = "when everyone had finally gone back home, we sat down quietly beside the river and talked until morning"
    assert cues_of(text)[0][-1].endswith("home,")
    assert cues_of(text.replace(",", ""), pause_before=10)[0][-1].endswith("down")


def test_no_cue_is_a_last_lone_word():
    for count in range(2, 40):
        text = "word, " * (count - 1) + "end"
        assert len(" ".join(cues_of(text, pause_before=count - 1)[-1][1:]).split()) > 1


def test_digits_keep_the_times_of_their_words_and_a_paragraph_ends_no_cue():
    [cue] = cues_of("pay new paragraph three dollars fifty cents", "Pay\n\n$3.50.")
    assert cue == ["00:00:00,000 --> 00:00:01,760", "Pay $3.50."]


@pytest.mark.parametrize("is_one_word", [False, True])
def test_a_script_without_spaces_is_wrapped_at_its_punctuation(is_one_word):
    clause = "我们今天用iPhone去北京看朋友\uff0c"
    parts = [clause * 10] if is_one_word else [*"我们今天用", "iPhone", *"去北京看朋", "友\uff0c"] * 10
    step = 1200 // len(parts)
    words = tuple(Word(part, step * index, step * (index + 1), 1.0) for index, part in enumerate(parts))
    srt = to_srt([Sentence.from_result(Result(clause * 10, words, (), Status.OK, 1200), 0, 0.02)])
    cues = [cue.split("\n")[1:] for cue in srt.strip().split("\n\n")]
    assert [lines for _, *lines in cues] == [[clause, clause]] * 5
    assert cues[1][0] == "00:00:04,800 --> 00:00:09,600"
