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
    assert [
        (utterance.id, utterance.phonemes, utterance.reference) for utterance in read_utterances(tmp_path / name)
    ] == EXPECTED


def test_plain_lines_are_numbered(tmp_path):
    (tmp_path / "x.txt").write_text("HH AY\n\nN OW\n")
    assert [(utterance.id, utterance.phonemes) for utterance in read_utterances(tmp_path / "x.txt")] == [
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
    utterances = [Utterance.from_phonemes(name, "") for name in "ab"]
    path = tmp_path / "refs.txt"
    for text in ("b\tTwo.\nz\tOther\na\tOne.\n", "One.\nTwo.\n", "text,id\nOne.,a\nTwo.,b\n"):
        path.write_text(text)
        assert [utterance.reference for utterance in with_references(utterances, path)] == ["One.", "Two."]
    for text, message in (
        ("One.\n", "1 references without ids, for 2"),
        ("z\tx\n", "none of"),
        ("a\tx\na\ty", "2 times"),
    ):
        path.write_text(text)
        with pytest.raises(LogitsError, match=message):
            with_references(utterances, path)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("id,phonemes,prediction,text\na,G OW,G AA,go\nb,N OW,N AA,no\n", "a b"),
        ("id,true_phonemes,phonemes,target\na,G OW,G AA,go\nb,N OW,N AA,no\n", "a b"),
        ("sample_id,block,trial,prediction,ground_truth_text\na,1,0,G AA,go\nb,2,0,N AA,no\n", "a b"),
        ("block,trial,phonemes_pred,text,true_sentence\n1,0,G AA,gah,go\n2,0,N AA,nah,no\n", "1_0 2_0"),
        ("id,decoded,hyp,label,ref\na,gah,G AA,G OW,go\nb,nah,N AA,N OW,no\n", "a b"),
        ("id,phonemes,text\na,G AA,go\nid,phonemes,text\nb,N AA,no\n", "a b"),
    ],
)
def test_the_prediction_is_decoded_and_never_the_truth(tmp_path, text, ids):
    (tmp_path / "x.csv").write_text(text)
    rows = [
        (utterance.id, utterance.phonemes, utterance.reference) for utterance in read_utterances(tmp_path / "x.csv")
    ]
    assert rows == list(zip(ids.split(), ["G AA", "N AA"], ["go", "no"], strict=True))


def test_two_columns_of_phonemes_need_telling_apart(tmp_path):
    (tmp_path / "x.csv").write_text("id,phonemes,rnn,text\na,G OW,G AA,go\n")
    with pytest.raises(LogitsError, match="both 'phonemes' and 'rnn'"):
        read_utterances(tmp_path / "x.csv")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_a_spreadsheets_encodings(tmp_path, encoding):
    text = "id\tphonemes\ttext\r\nZoë\tN OW\t“No” costs €5, María\r\n"
    if encoding == "utf-16-be":  # this codec writes no byte order mark itself
        text = "\ufeff" + text
    (tmp_path / "x.txt").write_bytes(text.encode(encoding))
    [utterance] = read_utterances(tmp_path / "x.txt")
    assert (utterance.id, utterance.reference) == ("Zoë", "“No” costs €5, María")


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_a_stray_byte_spoils_no_other_letter(tmp_path, start):
    (tmp_path / "x.txt").write_bytes(start + "id\tphonemes\ttext\nZoë\tN OW\tŁukasz, José".encode() + b" caf\xe9\n")
    [utterance] = read_utterances(tmp_path / "x.txt")
    assert (utterance.id, utterance.reference) == ("Zoë", "Łukasz, José café")


def test_valid_text_is_not_repaired(tmp_path):
    (tmp_path / "x.txt").write_text("id\tphonemes\nZoÃ«\tN OW\n", encoding="utf-8")
    assert read_utterances(tmp_path / "x.txt")[0].id == "ZoÃ«"
