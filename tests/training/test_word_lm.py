import gzip
import io
import random
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from phonebeam import Decoder, OptionError, TextError, fake_logits
from phonebeam.ctc.model.model import Model
from phonebeam.io import read_prose
from phonebeam.io.model_folder import bundled_lm
from phonebeam.ngram import kenlm_binary
from phonebeam.ngram.arpa import read_arpa
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import SENTENCE_END
from phonebeam.training import Corpus, NgramOptions, Recipe, evaluate, new_lexicon, read_recipe, train_lm, word_lm
from phonebeam.training.corpus import sentences_of
from phonebeam.training.estimators import Text
from phonebeam.training.language_check import check_english
from phonebeam_app.cli import main
from toy import clean, require, write_model

pytestmark = pytest.mark.slow

WORDS = {"to": "T UW", "two": "T UW", "go": "G OW", "no": "N OW", "toe": "T OW"}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "toy", WORDS, {"to": -0.3, "two": -1.5, "go": -0.7, "no": -0.8, "toe": -1.2})
    for seed, name in enumerate("ab"):
        rng = random.Random(seed)
        weights = rng.sample([1, 2, 4, 8], 4)
        lines = (" ".join(rng.choices(list(WORDS)[:4], weights, k=rng.randint(1, 7))) for _ in range(400))
        (tmp_path / f"{name}.txt").write_text(".\n".join(lines))
    return ["--tokens", "toy/tokens.txt", "--lexicon", "toy/lexicon.txt"]


def next_word_probabilities(model, history):
    scorer = NgramScorer(model.ngram)
    state = START_STATE
    for word in history.split():
        _, [state] = scorer.score([state], model.ngram.add_words([word]))
    ids = [*model.ngram.add_words(WORDS), SENTENCE_END]
    return [10**score for score in scorer.score([state] * len(ids), ids)[0]]


def test_corpora_mix_linearly_each_at_its_own_order(toy):
    assert main(["train-lm", "a.txt", "--output", "a", "--order", "3", *toy]) == 0
    assert main(["train-lm", "b.txt", "--output", "b", "--order", "2", *toy]) == 0
    assert (
        main(["train-lm", "a.txt", "b.txt", "--weights", "3", "1", "--orders", "3", "2", "--output", "ab", *toy]) == 0
    )
    for history in ("", "go"):
        first, second, mixed = (next_word_probabilities(Model.from_folder(name), history) for name in ("a", "b", "ab"))
        assert mixed == pytest.approx([0.75 * x + 0.25 * y for x, y in zip(first, second, strict=True)], abs=1e-3)
        assert sum(mixed) == pytest.approx(1, abs=0.01)


def test_arpas_are_mixed_and_pruned_into_one_file(toy, tmp_path):
    for name in "ab":
        assert main(["train-lm", f"{name}.txt", "--output", name, *toy]) == 0
    (tmp_path / "b.gz").write_bytes(gzip.compress((tmp_path / "b/lm.arpa").read_bytes()))
    mixing = ["train-lm", "a/lm.arpa", "b.gz", "--weights", "3", "1", *toy]
    assert main([*mixing, "--output", "ab"]) == 0
    first, second, mixed = (next_word_probabilities(Model.from_folder(name), "go") for name in ("a", "b", "ab"))
    assert mixed == pytest.approx([0.75 * x + 0.25 * y for x, y in zip(first, second, strict=True)], abs=1e-3)
    assert main([*mixing, "--max-ngrams", "30", "--output", "small"]) == 0
    assert 30 <= sum(len(order.scores) for order in read_arpa(tmp_path / "small/lm.arpa").orders[1:]) <= 33
    with pytest.raises(OptionError, match="--weights"):
        train_lm(Recipe((Corpus((tmp_path / "a.txt", tmp_path / "a/lm.arpa")),)), "both")


def test_sentences_that_are_left_out_change_nothing(toy, tmp_path):
    kept = "Go to. No. Go toe no.\n"
    (tmp_path / "kept.txt").write_text(kept)
    (tmp_path / "all.txt").write_text(f"{kept}GO, TOE! Go no no two two toe toe to to go.\n")
    (tmp_path / "test.txt").write_text("go toe\nno\ntwo no no two two toe toe to to\n")
    assert main(["train-lm", "kept.txt", "--output", "kept", *toy]) == 0
    assert main(["train-lm", "all.txt", "--leave-out", "test.txt", "--output", "all", *toy]) == 0
    assert (tmp_path / "all/lm.arpa").read_text() == (tmp_path / "kept/lm.arpa").read_text()


def test_a_personal_text_is_mixed_into_a_base_at_query_time(toy, tmp_path, engine):
    (tmp_path / "me.txt").write_text("Go two. Go two! No.\n")
    assert main(["train-lm", "me.txt", "--base", "toy", "--personal-weight", "0.4", "--output", "me"]) == 0
    base = require("kenlm").Model("toy/lm.arpa")
    personal = require("kenlm").Model("me/lm.arpa")
    expected = [
        sum(
            weight * 10 ** list(lm.full_scores(f"go {word}"))[1][0]
            for lm, weight in ((base, 0.6), (personal, 0.4))
            if word in lm
        )
        for word in (*WORDS, "</s>")
    ]
    assert next_word_probabilities(Model.from_folder("me"), "go") == pytest.approx(expected, rel=1e-4)
    decoders = [Decoder.load(name, engine=engine) for name in ("toy", "me")]
    assert [decoder.decode(clean(decoder, "G OW SIL T UW SIL")).text for decoder in decoders] == ["go to", "go two"]
    assert main(["train-lm", "a.txt", "--base", "me", "--output", "again"]) == 0
    assert (tmp_path / "again" / "mixture.yaml").read_text().count("\n") == 3
    assert main(["train-lm", "a.txt", "--base", "me", "--output", "me", "--overwrite"]) == 1


def test_a_folder_of_writing_teaches_the_bundled_model_a_name(tmp_path, english):
    (tmp_path / "writing").mkdir()
    with gzip.open(tmp_path / "writing" / "diary.txt.gz", "wt", encoding="utf-8") as file:
        file.write("Today I saw Zorvath again. Please call Zorvath for me.\n")
        file.write("My sister in München has CMT. ZenPAP helps, so I am SO glad. I like the US and that café.\n")
    train_lm(Recipe((Corpus((tmp_path / "writing",)),), base="bundled"), tmp_path / "me")
    (tmp_path / "me").rename(tmp_path / "moved")
    mine = Decoder.load(tmp_path / "moved")
    for text in ("please call zorvath", "the weather was cold in november"):
        assert mine.decode(fake_logits(text, english)).text == text
    assert mine.model.capitals["zorvath"] == "Zorvath" and mine.model.capitals["november"] == "November"
    assert (tmp_path / "moved" / "guessed.txt").read_text().startswith("zorvath Z AO R V")
    said = "my sister in munchen has cmt so tell us about zenpap"
    shown = mine.decode(fake_logits(said, mine)).display
    assert shown == "My sister in München has CMT so tell us about ZenPAP."
    assert mine.decode_phonemes("SH IY | HH AE Z | S IY | EH M | T IY").display == "She has CMT."
    assert mine.decode(fake_logits("ask Xiomara", english), hotwords=["Xiomara"]).text == "ask Xiomara"


SPANISH = "Tengo 2 hermanos y una hermana. Me duele mucho la espalda."


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        (SPANISH, "100% of the text does not look like English"),
        ("Ich habe heute starke Schmerzen im Rücken. Bitte mach das Fenster auf.", "100% of the text"),
        (SPANISH + " I would like some more water, please." * 5, "24% of the text"),
        ("Kwabena Oluwaseun\nThandiwe\nbaclofen, riluzole, senna, morphine, ibuprofen, gabapentin", None),
    ],
    ids=["Spanish", "German", "bilingual", "lists"],
)
def test_a_text_in_another_language_is_named(english, text, finding):
    lines = io.StringIO("\n".join(sentences_of(text.splitlines())))
    messages = []
    try:
        check_english([Text(lines, 0, 1.0, 3)], english.model.lexicon, messages.append)
    except TextError as error:
        messages.append(f"refused: {error}")
    assert [finding in message for message in messages] == [True] * bool(finding)
    assert all(message.startswith("refused") == ("100%" in message) for message in messages)


def test_only_a_one_word_sentence_keeps_its_repeats(toy, tmp_path):
    (tmp_path / "c.txt").write_text("Go go. Go go. No. No. No.\n")
    messages = []
    train_lm(Recipe((Corpus((tmp_path / "c.txt",)),), NgramOptions(distinct=True), "toy"), "m", tell=messages.append)
    assert messages[0] == "5 words in c.txt"


def test_a_spelling_model_knows_which_letter_comes_next(tmp_path):
    (tmp_path / "words.txt").write_text("The quick queen quit. It's quite quiet.\n" * 5)
    train_lm(Recipe((Corpus((tmp_path / "words.txt",)),), NgramOptions(kind="spelling")), tmp_path / "letters")
    decoder = Decoder.load(tmp_path / "letters")
    assert len(decoder.model.lexicon) == 26
    assert decoder.decode_phonemes("K Y UW | Y UW | AY | D IY").text == "q u i t"
    assert decoder.decode_phonemes("EY").text == "a"


def test_pruning_and_a_closed_vocabulary(toy, tmp_path):
    def counts(*flags):
        assert main(["train-lm", "a.txt", "--output", "m", "--overwrite", *toy, *flags]) == 0
        return [int(line[8:]) for line in (tmp_path / "m" / "lm.arpa").read_text().split("\n") if line[:6] == "ngram "]

    whole = counts()
    frequent = counts("--min-count", "3")
    assert frequent[:2] == whole[:2] and frequent[3] < whole[3]
    assert 15 <= sum(counts("--max-ngrams", "20")[1:]) <= 25
    pruned = next_word_probabilities(Model.from_folder("m"), "go no")
    assert sum(pruned) + pruned[4] == pytest.approx(1, abs=1e-4)  # <unk> is as likely as the unseen "toe"
    assert counts("--closed-vocabulary")[0] == whole[0] - 1


@pytest.mark.skipif(not shutil.which("lmplz"), reason="needs KenLM's lmplz on PATH")
def test_lmplz_gives_the_same_model(toy):
    for estimator in ("own", "lmplz"):
        assert (
            main(["train-lm", "a.txt", "--output", estimator, "--estimator", estimator, "--closed-vocabulary", *toy])
            == 0
        )
    ours, theirs = (require("kenlm").Model(f"{name}/lm.arpa").score("go to two no no") for name in ("own", "lmplz"))
    assert ours == pytest.approx(theirs, abs=0.05)


def test_an_existing_folder_survives_refusal_and_interruption(toy, tmp_path, monkeypatch):
    recipe = Recipe((Corpus((tmp_path / "a.txt",)),), base=tmp_path / "toy")
    train_lm(recipe, "m")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(OptionError, match="--overwrite"):
        train_lm(recipe, "m")
    with pytest.raises(OptionError, match=r"a\.txt, which would be lost"):
        train_lm(Recipe(recipe.corpora), tmp_path, overwrite=True)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(new_lexicon, "_lexicon_lines", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_lm(recipe, "m", overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_a_recipe_filters_its_text_and_names_a_bad_line(toy, tmp_path):
    (tmp_path / "c.txt").write_text("Go go. Go go. No toe. Two two.\n")
    path = tmp_path / "recipe.yaml"
    messages = []
    path.write_text("corpora: [c.txt]\nbase: toy\ndistinct: yes\nexclude: toe\nheld_out: a.txt\n")
    train_lm(read_recipe(path), "m", tell=messages.append)
    assert messages[0] == "4 words in c.txt" and messages[-1].startswith("Perplexity on a.txt")
    path.write_text("order: 3\ncorpora:\n  - {files: c.txt, weight: 0}\n")
    with pytest.raises(OptionError, match="line 3: A corpus's weight"):
        read_recipe(path)
    (tmp_path / "empty.txt").write_text("...\n")
    with pytest.raises(TextError, match="no words in"):
        train_lm(Recipe((Corpus((tmp_path / "empty.txt",)),), base="toy"), "n")


def learned(folder):
    """The words of a model's bigrams."""
    bigrams = (folder / "lm.arpa").read_text().partition("\\2-grams:")[2].partition("\\3-grams:")[0]
    return {word for line in bigrams.splitlines() if "\t" in line for word in line.split("\t")[1].split()}


def test_only_a_persons_writing_is_learned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "letter.txt": "<s> Good <unk> morning </s>",
        "heard.txt": "1\tgood night\n2\tgood night",
        "kaldi.txt": "19-198-0000 GOOD\n19-198-0001 NIGHT",
        "talk.txt": "1\n00:00:01,000 --> 00:00:02,000\ngood night",
        "lines.txt": '{"id": "1", "text": "good night"}',
        ".Trash/old.txt": "my secret",
        "env/LICENSE.txt": "permission granted",
        "env/pyvenv.cfg": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    write_model(tmp_path / "older", WORDS)
    shutil.copy("older/lm.arpa", "arpa.txt")
    for _ in range(2):
        assert main(["train-lm", ".", "--output", "models/mine", "--overwrite", "--closed-vocabulary"]) == 0
        assert learned(tmp_path / "models/mine") == {"<s>", "</s>", "<unk>", "good", "morning", "night"}
    with pytest.raises(TextError, match="ARPA language model"):
        read_prose(tmp_path / "older/lm.arpa")


def test_a_kill_leaves_no_text_and_the_next_run_tidies_up(toy, tmp_path):
    kill = "import os, sys, phonebeam.training.word_lm as w, phonebeam_app.cli as c\n"
    kill += "w.estimate = lambda *_: os.kill(os.getpid(), 9)\nc.main(sys.argv[1:])"
    command = ["train-lm", "a.txt", *toy, "--output", "out/m"]
    assert subprocess.run([sys.executable, "-c", kill, *command]).returncode == -9
    assert not any(path.is_file() or path.name.startswith(".") for path in (tmp_path / "out").rglob("*"))
    assert main(command) == 0 and [path.name for path in (tmp_path / "out").iterdir()] == ["m"]


@pytest.mark.parametrize(("right", "wrong"), [("él está papá", "el esta papa"), ("दिन", "दान")])
def test_another_language_keeps_its_letters(tmp_path, right, wrong):
    words = f"{right} {wrong}".split()
    source = write_model(tmp_path / "source", {word: f"p{index}" for index, word in enumerate(words)})
    (tmp_path / "text.txt").write_text(f"{right.upper()}.", encoding="utf-8")
    recipe = Recipe((Corpus((tmp_path / "text.txt",)),), tokens=source / "tokens.txt", lexicon=source / "lexicon.txt")
    train_lm(recipe, tmp_path / "m")
    assert learned(tmp_path / "m") == {"<s>", "</s>", *right.split()}
    decoder = Decoder.load(tmp_path / "m")
    frames = clean(decoder, " ".join(f"p{words.index(word)} SIL" for word in wrong.split()), 60)
    measured = evaluate(decoder.with_options(adapt=False, beam_threshold=99), [frames], None, [right])
    assert measured.wer == 100 and measured.cer == pytest.approx(100 * len(right.split()) / len(right))


def test_no_file_is_mapped_when_the_folder_is_renamed(toy, tmp_path, monkeypatch):
    """Windows would refuse the rename."""
    binary = bundled_lm()
    mapped = []
    rename = Path.rename

    def watched_rename(path, target):
        mapped.append([region.path for region in psutil.Process().memory_maps() if str(tmp_path) in region.path])
        return rename(path, target)

    monkeypatch.setattr(kenlm_binary, "_COPIED_BYTES", 0)
    monkeypatch.setattr(word_lm, "estimate", lambda *given: [(Path(shutil.copy(binary, given[-1] / "lm.bin")), 1)])
    monkeypatch.setattr(Path, "rename", watched_rename)
    assert main(["train-lm", "a.txt", "--output", "a", *toy]) == 0
    assert mapped == [[]]
