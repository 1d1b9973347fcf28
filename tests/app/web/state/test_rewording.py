import pytest

from phonebeam import Replacement, Result, with_text
from phonebeam_app.web.state.hotword_text import merged_hotwords
from phonebeam_app.web.state.rewording import replaced


@pytest.mark.parametrize(
    ("sentence", "change", "expected"),
    [
        ("Go home now.", (0, 1, "come"), "Come home now."),
        ("Go home now.", (0, 1, ""), "Home now."),
        ("Go home, now!", (2, 3, ""), "Go home!"),
        ("Go home, now.", (1, 2, "back"), "Go back, now."),
        ("Go home?", (2, 2, "now"), "Go home now?"),
        ("Yes.", (0, 1, ""), ""),
        ("Ask Dr. Lee.", (1, 2, "nurse"), "Ask nurse Lee."),
        ("At 5 p.m.", (3, 3, "today"), "At 5 p.m. today."),
        ("It costs $3.50.", (2, 3, "$3.15"), "It costs $3.15."),
        ("Hello.\nGo home.", (0, 1, "hi"), "Hi.\nGo home."),
    ],
)
def test_a_changed_word_leaves_the_capital_and_the_marks_right(english, sentence, change, expected):
    assert replaced(with_text(Result.empty(), sentence), Replacement(*change), english) == expected


@pytest.mark.parametrize(("first", "expected"), [("go", "Please go."), ("i", "Please I."), ("john", "Please John.")])
def test_a_word_that_is_no_longer_first_keeps_only_its_own_capital(english, first, expected):
    result = with_text(with_text(Result.empty(), first), english.written(first).rstrip(".?") + ".")
    assert replaced(result, Replacement(0, 0, "please"), english) == expected


def test_two_edits_of_the_hotwords_are_both_made():
    before = "# family\nAnaya: 2\nBo\nJago\n"
    edited = "# family\nAnaya: 5\nJago\nKavita:\n  bonus: 3\n"
    present = "# family\nAnaya: 2\nBo\nXiomara\n"
    assert merged_hotwords(before, edited, present) == "# family\nAnaya: 5\nXiomara\nKavita:\n  bonus: 3\n"
