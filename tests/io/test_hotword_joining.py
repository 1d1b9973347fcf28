"""A hotword file that is added to another loses no value and no comment."""

import itertools

import pytest
import yaml

from phonebeam import parse_hotwords
from phonebeam.io import joined_hotwords

OWN = {
    "plain": "# family\nAnaya: 2  # niece\nJago",
    "list": "# family\n- Anaya: 2  # niece\n- Jago\n",
    "mapping": "# family\nAnaya:  # niece\n  bonus: 2\nJago:\n",
    "titled": "# family\nhotwords:\n  - Anaya: 2  # niece\n  - Jago\n",
    "flow": "# family\n[{Anaya: 2}, Jago]  # niece",
    "records": "# family\r\n- phrase: Anaya  # niece\r\n  boost: 2\r\n- phrase: Jago\r\n",
}
ADDED = [
    '# ward\nanaya: {bonus: 7, pronunciation: AH N AY AH}\n"Room #2"  # mine\njago\nno\n',
    '# ward\nword,boost,pronunciation\nanaya,7,AH N AY AH\n"Room #2"  # mine\njago,,\nno,,',
    '# ward\n{"anaya": {"bonus": 7, "pronunciation": "AH N AY AH"}, "Room #2": null, "no": null}  # mine',
]


@pytest.mark.parametrize(("style", "added"), list(itertools.product(OWN, ADDED)))
def test_the_added_values_win_and_all_else_stays(style, added):
    text = joined_hotwords(OWN[style], added)
    assert [entry[:3] for entry in parse_hotwords(text)] == [
        ("Anaya", 7, ("AH N AY AH",)),
        ("Jago", None, ()),
        ("Room #2", None, ()),
        ("no", None, ()),
    ]
    assert [text.count(f"# {comment}") for comment in ("family", "niece", "ward", "mine")] == [1, 1, 1, 1]
    assert style == "plain" or len(yaml.safe_load(text)) == 4
    assert joined_hotwords(text, added) == text


def test_a_file_that_is_added_to_nothing_stays_as_it_was():
    assert joined_hotwords(" \n", OWN["titled"]) == OWN["titled"]


def test_a_word_without_values_takes_none_away():
    assert joined_hotwords("Anaya: 2", "Anaya") == "Anaya: 2.0\n"
