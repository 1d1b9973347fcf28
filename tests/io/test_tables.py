import pytest

from phonebeam import LogitsError, Utterance, read_utterances, with_references

EXPECTED = [("a", "HH AY SIL", "Hi, you."), ("b", "N OW", "No.")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.tsv", "id\tphonemes\ttext\na\tHH AY SIL\tHi, you.\nb\tN OW\tNo.\n"),
        ("x.txt", "```\na\tHH AY SIL\tHi, you.\nb\tN OW\tNo.\n```\n"),
        ("x.txt", "a\tHH AY SIL\tHi, you.\r\n\r\nb\tN OW\tNo."),
        ("x.CSV", '\ufeffSentence,Predicted phonemes,ID\r\n"Hi, you.", HH AY SIL ,a\r\n,,\r\nNo.,N OW,b\r\n'),
        ("x.csv", "Session 3;;\n\nID;Phonemes;Text\na;HH AY SIL;Hi, you.\nb;N OW;No.\n"),
        ("x.csv", "Phonemes\nid;phonemes;text\na;HH AY SIL;Hi, you.\nb;N OW;No.\n"),
        ("x.tsv", '"id"\t"phonemes"\t"text"\t\r"a"\t"HH AY SIL"\t"Hi, you."\t\r"b"\t"N OW"\t"No."\t\r'),
    ],
)
def test_a_table_as_people_save_it(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert [(one.id, one.phonemes, one.reference) for one in read_utterances(tmp_path / name)] == EXPECTED


def test_plain_lines_are_numbered(tmp_path):
    (tmp_path / "x.txt").write_text("HH AY\n\nN OW\n")
    assert [(one.id, one.phonemes) for one in read_utterances(tmp_path / "x.txt")] == [
        ("x_0", "HH AY"),
        ("x_1", "N OW"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,HH AY\n", "need a header"),
        ("id,phonemes,text\na,HH AY,Hi, you.\n", "line 2 has more cells"),
        ('id,phonemes,text\na,HH AY,"Hi\nb,N OW,No\n', "quote .* is not closed"),
        ("id,phonemes,Phonemes\na,N,OW\n", "two columns"),
        ("id,phonemes\n", "no rows"),
        ('id\tphonemes\ttext\na\tN OW\t"No\nway"\n', "line 3 has one cell"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(LogitsError, match=message):
        read_utterances(tmp_path / "x.csv")


def test_references_join_by_id_or_by_order(tmp_path):
    utterances, path = [Utterance.from_phonemes(name, "") for name in "ab"], tmp_path / "refs.txt"
    for text in ("b\tTwo.\nz\tOther\na\tOne.\n", "One.\nTwo.\n", "text,id\nOne.,a\nTwo.,b\n"):
        path.write_text(text)
        assert [one.reference for one in with_references(utterances, path)] == ["One.", "Two."]
    for text, message in (
        ("One.\n", "1 references without ids, for 2"),
        ("z\tx\n", "none of"),
        ("a\tx\na\ty", "2 times"),
    ):
        path.write_text(text)
        with pytest.raises(LogitsError, match=message):
            with_references(utterances, path)
