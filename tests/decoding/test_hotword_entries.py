"""The ways to write hotwords, and the ways to get them wrong."""

import pytest

from phonebeam import HotwordError, MissingFileError, fake_logits, parse_hotwords
from phonebeam.core import hotword_entry as entries


def bonuses(decoder, text):
    return {hotword.text: hotword.bonus for hotword in decoder.resolve_hotwords(parse_hotwords(text))}


def test_keys_that_yaml_would_convert_stay_words(english):
    assert bonuses(english, "no: 1\non: 2\nnull: 1e0\n1984: -4") == {"no": 1, "on": 2, "null": 1, "1984": -4}


@pytest.mark.parametrize(
    "text",
    [
        "- no\n- New York\n",
        "[no, New York, no]",
        "no\n\n# a city\nNew York  # the big one\n",
        "no:\nNew York: {}",
        "no:\xa01.5\nNew\xa0York: 1.5",
        "- no: 1.5\n-\n- New York",
        "no: {Bonus: 1.5}\nNew   York: '1.5'",
    ],
)
def test_every_layout_of_a_list_gets_the_default_bonus(english, text):
    assert bonuses(english.with_options(hotword_bonus=1.5), text) == {"no": 1.5, "New York": 1.5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: 'a' repeats 'a'"),
        ("Ann: 1\nann: 2", "line 2: 'ann' repeats 'Ann'"),
        ("ann\nAnaya 3", "line 2: is the 3 in 'Anaya 3' a bonus"),
        ("Anaya 3\nXiomara 20", "line 1: is the 3"),
        ("Room 2\nWard 2", "line 1: is the 2"),
        ("* Room 20\n* Ward 20", "line 1: is the 20"),
        ("- ann\n- Anaya:3", "line 2: .*seems to end in a bonus"),
        ("ann,3\nbob,3\nTotal,4", "line 3: is 'Total' a spreadsheet's total"),
        ("ann\nSiobhan (shiv-awn)", "line 2: .*seems to hold a remark"),
        ("ann\nSiobhan\tshiv-awn", "line 2: .*neither a bonus nor a pronunciation"),
        ("ann\nb: {bonus: 2\nc", "line 2: not valid YAML"),
        ("a: 1\nb: lots", "line 2: the bonus of 'b' must be a number"),
        ("a: 1\nb: 2,5", "line 2: the bonus"),
        ("a: nan", "line 1: the bonus"),
        ("a: 1\nb: {bonos: 2}", "line 2: 'b' has 'bonos'"),
        ("friends:\n  ann: 2", "line 1: 'friends' has 'ann'"),
        ("a: 1\nb: {pronunciation: B XX}", "line 2: .*'XX'"),
        ("mary ann: {pronunciation: M EH R IY AE N}", "line 1: .*between words"),
        ("a: 1\n李雷: 2", "line 2: .*cannot be guessed. Give its pronunciation"),
        ("'???': 2", "line 1: .*nothing to say"),
        ("a: 1\nb: \x01", "line 2: .*holds a character"),
    ],
)
def test_a_bad_edit_names_its_line_and_changes_nothing(english, tmp_path, text, cause):
    (tmp_path / "words.yaml").write_text(text, encoding="utf-8")
    session = english.session(hotwords={"Anaya": 2})
    with pytest.raises(HotwordError, match=f"words.yaml, {cause}"):
        session.set_hotwords(tmp_path / "words.yaml")
    assert [hotword.text for hotword in session.get_hotwords()] == ["Anaya"]


def test_the_user_sees_each_pronunciation_and_its_source(english):
    session = english.session(
        hotwords={"tomato": 1, "Blorft": 1, "李雷": {"pronunciation": "L IY L EY"}, "NHSX": 1, "go west": 1}
    )
    tomato, blorft, given, acronym, phrase = session.get_hotwords()
    assert (tomato.source, tomato.pronunciations[:2]) == ("lexicon", ("T AH M EY T OW", "T AH M AA T OW"))
    assert blorft.source == "guessed" and "B L AO R F T" in blorft.pronunciations
    assert (given.source, given.pronunciations) == ("given", ("L IY L EY",))
    assert "EH N EY CH EH S EH K S" in acronym.pronunciations
    assert phrase.pronunciations == ("G OW | W EH S T",)
    assert session.set_hotwords([*session.get_hotwords(), "Anaya"])[:5] == (tomato, blorft, given, acronym, phrase)


def test_other_mistakes_are_named(english, monkeypatch):
    with pytest.raises(MissingFileError, match="as a list or a mapping"):
        english.session(hotwords="anaya")
    for hotwords in ([3], 3, {"a": True}, ["x" * 201]):
        with pytest.raises(HotwordError):
            english.session(hotwords=hotwords)
    monkeypatch.setattr(entries, "MAX_HOTWORDS", 2)
    with pytest.raises(HotwordError, match="limit of 2"):
        english.session(hotwords=["a", "b", "c"])


ANAYA = {"Anaya": None}
BOTH = {"Anaya": None, "Xiomara": None}
BOOSTED = {"Anaya": 3, "Xiomara": 4.5}


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *((text, BOTH) for text in ("Anaya, Xiomara", "Anaya;Xiomara;", '"Anaya", "Xiomara"', "Anaya,\nXiomara,")),
        *((text, BOTH) for text in ("1. Anaya\n2) Xiomara", "• Anaya\n  * Xiomara", "- [ ] Anaya\n-\tXiomara")),
        *(
            (text, BOTH)
            for text in ("hotwords:\n- Anaya\n- Xiomara", "Hotwords\nAnaya\nXiomara", '["Anaya",\n"Xiomara"]')
        ),
        *((f"Anaya{sign}3\nXiomara{sign}4.5", BOOSTED) for sign in (":", " :", "\t", ",", "; ", " = ", "|", " +")),
        *((text, BOOSTED) for text in ("Anaya: 3, Xiomara: 4.5", "Anaya (3)\n• Xiomara: 4.5", "Anaya;3\nXiomara;4,5")),
        ("My names\nBoost,Word,Note\n3,Anaya,\n4.5,Xiomara,a friend", BOOSTED),
        ('[{"value": "Anaya", "boost": 3}, {"value": "Xiomara", "boost": 4.5}]', BOOSTED),
        ("- boost: 3\n  phrase: Anaya\n- phrase: Xiomara\n  boost: 4.5", BOOSTED),
        ("\u2581An ay a :3 #0.2\nXiomara: {weight: 4.5}", BOOSTED),
        ("Anaya\nSiobhan:\n  bonus: 2\nXiomara:4\nname: 1", ANAYA | {"Siobhan": 2, "Xiomara": 4, "name": 1}),
        ("Anaya 20\nXiomara 20", {"Anaya": 20, "Xiomara": 20}),
        *(
            (text, {"Room 2": None, "Ward 2": None})
            for text in ("- Room 2\n- Ward 2", "```yaml\n- Room 2\n- Ward 2\n```", "- Room 2\n  - Ward 2")
        ),
        ("".join(f"- {name} 12\n" for name in "ABCDE"), {f"{name} 12": None for name in "ABCDE"}),
        ("- Thanks, Ann\n- Bed (3)\n- Ann_ann\n- 'x=2'", dict.fromkeys(["Thanks, Ann", "Bed (3)", "Ann_ann", "x=2"])),
        ("Thanks, Ann: 2\nAnaya: 3\nTotal: 5", {"Thanks, Ann": 2, "Anaya": 3, "Total": 5}),
        *((f"word,boost\nAnaya,3\nXiomara,4.5\n{row}", BOOSTED) for row in ("Total,7.5", "TOTAL,", "Grand total,2")),
        ("Anaya\t3\nSubtotal\t3\nXiomara\t4.5\nSubtotal\t4.5\nTotal\t7.5", BOOSTED),
        ("Anaya,3\ntotal,3\nXiomara,4.5", BOOSTED | {"total": 3}),
        ("nvlink_nv link_n v link", {"nvlink": None}),
        *((text, {"Apollo 13": None}) for text in ('"Apollo 13"', "Apollo 13:", "- Apollo 13", "[Apollo 13]")),
        *((text, {"Apollo 13": 2}) for text in ("Apollo 13: 2", "Apollo 13\t2", "'Apollo 13': 2")),
        (
            "O'Brien\n'tis\nC#\n10:30\n1,000 Islands\nvitamin B",
            dict.fromkeys(["O'Brien", "'tis", "C#", "10:30", "1,000 Islands", "vitamin B"]),
        ),
        ('"Zo\\xEB": 1\n"Thanks, Ann #x"  # a phrase', {"Zoë": 1, "Thanks, Ann #x": None}),
    ],
)
def test_a_list_means_what_was_plainly_meant(text, meant):
    assert {entry.text: entry.bonus for entry in parse_hotwords(text)} == meant


@pytest.mark.parametrize("between", ["\t", " ", ", ", ": ", "\t3\t"])
def test_sounds_after_a_word_are_its_pronunciation(between):
    [entry] = parse_hotwords(f"Siobhan{between}SH IH V AO N")
    assert (entry.text, entry.pronunciations) == ("Siobhan", ("SH IH V AO N",))


def test_signs_are_said(english):
    assert english.decode(fake_logits("i like c plus plus", english), hotwords=["C++"]).text == "i like C++"
