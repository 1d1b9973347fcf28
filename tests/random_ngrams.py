"""Random ARPA files, and the scores that they must give."""

import random

from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import SENTENCE_END
from phonebeam.ngram.word_model import WordModel
from toy import require

WORDS = [f"wörd{'x' * (index % 13)}{index}" for index in range(40)]
BINARY_FLAGS = {
    "plain": ["trie"],
    "quantised": ["-q", "5", "-b", "7", "trie"],
    "array": ["-a", "255", "trie"],
    "both": ["-q", "8", "-b", "4", "-a", "3", "trie"],
    "probing": ["probing"],
}


def random_sentences(seed, count=150):
    """Early words are far more common, so that long n-grams repeat."""
    rng = random.Random(seed)
    weights = [1 / (rank + 1) ** 1.5 for rank in range(len(WORDS))]
    return [rng.choices(WORDS, weights, k=rng.randint(0, 9)) for _ in range(count)]


def random_table(seed, order, pruned=0.0):
    """A score and a back-off for each n-gram. `pruned` is the share of the n-grams that nothing extends to drop."""
    rng = random.Random(seed)
    ngrams = {(word,) for word in ("<unk>", "<s>", "</s>", *WORDS)}
    for sentence in random_sentences(seed):
        words = ("<s>", *sentence, "</s>")
        ngrams |= {words[at : at + size] for size in range(2, order + 1) for at in range(len(words) - size + 1)}
    for size in range(order, 1, -1):
        contexts = {ngram[:-1] for ngram in ngrams}
        ngrams -= {one for one in sorted(ngrams) if len(one) == size and one not in contexts and rng.random() < pruned}
    table = {}
    for ngram in sorted(ngrams):
        has_backoff = len(ngram) < order and rng.random() < 0.7
        table[ngram] = round(rng.uniform(-4, -0.5), 5), round(rng.uniform(-1, 0.05), 5) if has_backoff else 0
    return table


def arpa_text(table):
    orders = range(1, max(map(len, table)) + 1)
    lines = ["\\data\\", *(f"ngram {size}={sum(len(ngram) == size for ngram in table)}" for size in orders)]
    for size in orders:
        lines += ["", f"\\{size}-grams:"]
        for ngram, (score, backoff) in table.items():
            if len(ngram) == size:
                lines.append(f"{score}\t{' '.join(ngram)}" + (f"\t{backoff}" if backoff else ""))
    return "\n".join([*lines, "", "\\end\\", ""])


def backed_off(table, ngram):
    """The definition of an ARPA's score."""
    if ngram in table:
        return table[ngram][0]
    return table.get(ngram[:-1], (0, 0))[1] + backed_off(table, ngram[1:])


def defined_scores(table, sentences):
    marked = [("<s>", *sentence, "</s>") for sentence in sentences]
    return [backed_off(table, words[: end + 1]) for words in marked for end in range(1, len(words))]


def kenlm_scores(path, sentences):
    peer = require("kenlm").Model(str(path))
    return [score for sentence in sentences for score, _, _ in peer.full_scores(" ".join(sentence))]


def our_scores(model, sentences):
    """`model` is a `WordModel`, or its file."""
    model = model if isinstance(model, WordModel) else WordModel.load(model, WORDS)
    scorer = NgramScorer(model)
    scores = []
    for sentence in sentences:
        state = START_STATE
        for word in [*model.add_words(sentence), SENTENCE_END]:
            [score], [state] = scorer.score([state], [word])
            scores.append(score)
    return scores
