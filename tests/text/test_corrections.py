from hypothesis import given
from hypothesis import strategies as st

from phonebeam import Hypothesis, Result, ScoreParts, Status, Word, alternatives, with_choice

SENTENCES = st.lists(st.sampled_from("abc"), max_size=6).map(" ".join)


def result_of(*texts):
    words = tuple(Word(text, 10 * index + 2, 10 * index + 8, 0.5) for index, text in enumerate(texts[0].split()))
    nbest = tuple(Hypothesis(text, 0, ScoreParts(0, 0, 0, 0, 0)) for text in texts)
    return Result(texts[0], words, nbest, Status.OK, 10 * len(words) + 5)


def test_alternatives_stand_at_their_words():
    result = result_of("i scream for it", "i cream for it", "icecream for it", "i scream for", "eye cream for it")
    assert alternatives(result) == [["icecream", "eye"], ["cream", "icecream"], [], [""]]


@given(SENTENCES, SENTENCES)
def test_a_choice_has_its_own_words_in_order(first, second):
    chosen = with_choice(result_of(first, second), 1)
    assert " ".join(word.text for word in chosen.words) == chosen.text == chosen.nbest[0].text == second
    times = [0, *(time for word in chosen.words for time in word[1:3]), chosen.frames]
    assert times == sorted(times)
