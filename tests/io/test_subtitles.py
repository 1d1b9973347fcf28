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
