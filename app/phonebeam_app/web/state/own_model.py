"""A visitor's own tokens, lexicon and LM."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

from phonebeam import Decoder, PhonebeamError
from phonebeam.io import LM_SETTINGS, TOKEN_FILES, TOKENIZER_SETTINGS, asset_path, is_weights, read_lines
from phonebeam_app.web.state.limits import Problem

_BINARY_START = b"mmap lm "
_LM_ENDINGS = (".arpa", ".arpa.gz", ".arpa.bz2", ".arpa.xz", ".bin", ".binary", ".klm", ".kenlm", ".trie", ".lm")
# The first that is part of a file's name decides, so lexicon_phones.txt is a lexicon.
_HINTS = {
    "closed": ("closed_vocabulary",),
    "capitals": ("capital",),
    "tokens": ("token", ".json"),
    "lexicon": ("lexicon",),
}
_TOKEN_FILES = [name for name in TOKEN_FILES if name != "vocab.txt"]  # that one may as well list words
_SETTINGS = {"tokens": TOKENIZER_SETTINGS, "lm": LM_SETTINGS}  # by the role of the file that they are read with
# `train-lm` or transformers writes these too.
_UNUSED = re.compile(
    r"guessed\.txt|merges\.txt|LICENSE.*|README.*|\..*|.*\.index\.json|\w+_(config|results|state)\.json"
)
_SAMPLE_LINES = 200
_WORD = re.compile(r"[^\W\d_]{3}")
_ONLY_IN_TOKENS = re.compile(r"BLANK|SIL|sil|[_|-]|<.+>|\[.+\]|[01]|(##|[\u2581\u0120]).*")


class ModelFile:
    """An upload in a private folder, since an LM is read as needed. The folder is deleted with this object."""

    def __init__(self, upload: Path, role: str, settings: Sequence[Path] = ()) -> None:
        self._folder = tempfile.TemporaryDirectory(dir=os.environ.get("GRADIO_TEMP_DIR"))
        self.name = upload.name
        self.path = Path(self._folder.name, upload.name)
        if role == "capitals":  # it is found only by this name
            self.path = self.path.with_name("capitals.txt")
        if role == "lm":  # its words are read only in a folder of this name
            self.path = self.path.parent / "language_model" / upload.name
            self.path.parent.mkdir()
        shutil.move(upload, self.path)
        for file in settings:
            shutil.move(file, self.path.with_name(file.name))


class OwnModel:
    """`choices` are the options that its files stand for."""

    def __init__(self, decoder: Decoder, name: str, files: Mapping[str, ModelFile] | None = None) -> None:
        self.name = name
        self.files = files or {}
        self.choices = {"closed_vocabulary": True} if "closed" in self.files else {}
        self.with_engine = lru_cache(decoder.with_engine)

    @classmethod
    def from_files(cls, files: Mapping[str, ModelFile]) -> Self:
        """The bundled model supplies whichever a model of phonemes lacks."""
        paths = {role: file.path for role, file in files.items()}
        folder = None
        if "capitals" in paths:
            folder = paths["capitals"].parent
            english = asset_path("english")
            paths = {
                "tokens": english / "tokens.txt",
                "lexicon": english / "lexicon.txt",
                "lm": english / "lm.bin",
            } | paths
        decoder = Decoder.load(folder, tokens=paths.get("tokens"), lexicon=paths.get("lexicon"), lm=paths.get("lm"))
        name = ", ".join(file.name for file in files.values())
        if decoder.model.alphabet and not decoder.options.closed_vocabulary and "closed" not in files:
            name += "; its tokens are taken as spelling, with weights of their own until you move a slider"
        return cls(decoder, name, files)


def fitting_model(
    new: Mapping[str, ModelFile], earlier: Mapping[str, ModelFile], in_use: Mapping[str, ModelFile]
) -> tuple[OwnModel, str]:
    """Load the new files with as many earlier ones as go with them, so that a wrong file never blocks a good one.

    All three are by role. Returns the model, and a notice if an earlier file is left out.
    """
    alternatives = []
    for role in sorted(earlier.keys() - new.keys()):
        files = dict.fromkeys([earlier[role], in_use.get(role), None])
        alternatives.append([(role, file) for file in files])
    causes = []
    for chosen in sorted(itertools.product(*alternatives), key=lambda chosen: sum(not file for _, file in chosen)):
        try:
            model = OwnModel.from_files({**{role: file for role, file in chosen if file}, **new})
        except PhonebeamError as error:
            causes.append(str(error))
            continue
        if left_out := [earlier[role].name for role, file in chosen if file is not earlier[role]]:
            return model, f"Left out {' and '.join(left_out)}, with which the model does not load: {causes[0]}"
        return model, ""
    names = ", ".join(file.name for file in {**earlier, **new}.values())
    raise Problem(f"{causes[-1]} So far there is {names}: upload what is missing, or a file to replace one.")


def model_files(uploads: Sequence[str], hosted: bool) -> dict[str, ModelFile]:
    """The uploads by their role: tokens, lexicon, lm, capitals or closed."""
    files: dict[str, ModelFile] = {}
    try:
        paths = list(map(Path, uploads))
        settings = {role: [path for path in paths if path.name in names] for role, names in _SETTINGS.items()}
        for upload in _parts(paths):
            role = _role(upload, hosted)
            if role in files:
                raise Problem(f"Both {files[role].name} and {upload.name} would be the {role}. Give one of them.")
            files[role] = ModelFile(upload, role, settings.pop(role, ()))
        for role, strays in settings.items():
            if strays:
                raise Problem(f"{strays[0].name} is read with the file of the {role}. Upload them together.")
        if not files:
            raise Problem("None of those files holds tokens, a lexicon or an n-gram.")
    finally:
        for path in uploads:
            Path(path).unlink(missing_ok=True)
    return files


def _parts(paths: Sequence[Path]) -> list[Path]:
    """The files that have a role. A saved tokenizer has its tokens in several, of which the library reads one."""
    names = [path.name for path in paths]
    spare = [name for name in _TOKEN_FILES if name in names][1:]
    others = {*spare, *TOKENIZER_SETTINGS, *LM_SETTINGS}
    return [
        path for path in paths if not (path.name in others or _UNUSED.fullmatch(path.name) or is_weights(path.name))
    ]


def _role(file: Path, hosted: bool) -> str:
    name = file.name.lower()
    with file.open("rb") as stream:
        start = stream.read(1000)
    if name.endswith(_LM_ENDINGS) or start.startswith(_BINARY_START) or b"\\data\\" in start:
        # KenLM trusts a binary's offsets, and unpacks an archive of any size.
        if hosted and not start.lstrip().startswith((b"\\", b"#")):
            raise Problem("A hosted app takes an LM only as a plain ARPA file.")
        return "lm"
    if name.endswith((".model", ".vocab")) or name in _TOKEN_FILES:
        return "tokens"
    if name.endswith((".yaml", ".yml")):
        raise Problem(f"{file.name} names other files. Upload one LM, or give the folder on your own computer.")
    for role, hints in _HINTS.items():
        if any(hint in name for hint in hints):
            return role
    lines = [line.split() for line in itertools.islice(read_lines(file, Problem), _SAMPLE_LINES)]
    if any(len(fields) > 2 for fields in lines):
        return "lexicon"
    # A list of words is a lexicon too.
    names = [name for fields in lines for name in fields]
    if any(map(_WORD.search, names)) and not any(map(_ONLY_IN_TOKENS.fullmatch, names)):
        return "lexicon"
    return "tokens"
