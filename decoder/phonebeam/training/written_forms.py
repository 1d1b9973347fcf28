"""How a text writes its words: with which capitals and accents."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping

from phonebeam.ctc.model.pronouncing import is_acronym
from phonebeam.vocabulary.lexicon import WordList

_WORD = r"[^\W\d_]+(?:'[a-z]+)?"
_INSIDE_SENTENCE = re.compile(rf"(?:(?<=[^\W\d_] )|(?<=[^\W\d_], )|(?<=Mr\. )|(?<=Mrs\. )){_WORD}")
_ANYWHERE = re.compile(_WORD)
_INNER_CAPITAL = re.compile(r"[A-Za-z][A-Z]")
_MAX_FORMS = 3_000_000
_MIN_USES = 3
_MAX_PLAIN_SHARE = 0.1
_MAX_PLAIN_USES = 100


class WrittenForms:
    """Counts the forms of words. A first capital counts only inside a sentence, since any word has one at the start."""

    def __init__(self, words: WordList) -> None:
        self._form_of = words.normaliser.form_of
        self._is_homograph = words.lexicon.is_homograph
        self._inside: Counter[str] = Counter()
        self._marked: Counter[str] = Counter()  # with an accent or an inner capital, wherever they stand

    def see(self, line: str) -> None:
        if line.isupper() or len(self._inside) > _MAX_FORMS:
            return
        line = unicodedata.normalize("NFC", line).replace("\u2019", "'")
        # A line without any capital says nothing about them.
        if not line.islower():
            self._inside.update(_INSIDE_SENTENCE.findall(line))
        if not line.isascii() or _INNER_CAPITAL.search(line):
            self._marked.update(filter(self._is_marked, _ANYWHERE.findall(line)))

    def usual(self, counts: Mapping[str, int]) -> dict[str, str]:
        """Return the commonest form of each word that is seldom written plainly. `counts` has all uses of the words."""
        by_word = defaultdict[str, Counter[str]](Counter)
        for form, count in self._inside.items():
            by_word[self._form_of(form)][form] = count
        for form, count in self._marked.items():
            forms = by_word[self._form_of(form)]
            if not form.istitle() or form in forms or not forms:
                forms[form] = count
        usual = {}
        for word, forms in by_word.items():
            [(form, count)] = forms.most_common(1)
            if self._is_homograph(form):  # "US" is a word of its own, and says nothing about "us"
                continue
            is_seldom_plain = forms[word] < min(_MAX_PLAIN_SHARE * forms.total(), _MAX_PLAIN_USES)
            if len(word) > 1 and is_seldom_plain and self._is_settled(form, count, counts.get(word, 0)):
                usual[word] = form
        return usual

    def is_deliberate(self, form: str) -> bool:
        """Whether it has an accent or an inner capital, and was written so several times."""
        return self._marked[form] >= _MIN_USES

    def _is_settled(self, form: str, count: int, all_uses: int) -> bool:
        """One or two marked uses may be a slip, unless the word has no others. Long capitals may be a shout."""
        if not self._is_marked(form):
            return True
        if count < _MIN_USES:
            return count >= all_uses and (is_acronym(form) or not form.isupper())
        return 2 * count > all_uses

    def _is_marked(self, form: str) -> bool:
        word = self._form_of(form)
        return form not in (word, word.capitalize())
