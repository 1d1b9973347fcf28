"""Reads sounds as the names of letters, for an acronym that the lexicon lacks."""

import re
import string

from phonebeam.ctc.model.pronouncing import Dictionary, is_acronym, letter_names


class AcronymReader:
    def __init__(self, model: Dictionary) -> None:
        self._tokens = model.tokens
        names = letter_names(string.ascii_lowercase, model)
        self._letters = {self._text(name.pronunciations[0]): name.text.upper() for name in names}
        self._name = re.compile("|".join(map(re.escape, self._letters)))

    def letters_of(self, sounds: tuple[int, ...]) -> str:
        """The acronym in capitals, or an empty text if the sounds are not just a few letters' names."""
        text = self._text(sounds)
        names = self._name.findall(text)
        if not self._letters or "".join(names) != text:
            return ""
        letters = "".join(self._letters[name] for name in names)
        return letters if is_acronym(letters) else ""

    def _text(self, sounds: tuple[int, ...]) -> str:
        return "".join(f"<{name.rstrip('012')}>" for name in self._tokens.spell(sounds))
