"""Files of reference texts, in the field's layouts, as tables."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from phonebeam.core.errors import LogitsError
from phonebeam.io import roles
from phonebeam.io.json_records import is_json, json_documents, table_of
from phonebeam.io.layouts import texts_in
from phonebeam.io.logits import LOGITS_ENDINGS, saved_objects
from phonebeam.io.tables import Table, cells_of, filled_width, table_lines, table_with_header
from phonebeam.io.yaml_nodes import located

_TIME = r"\d+\.\d+"
# These have many lines for one id.
_TIMED_LAYOUTS = (
    re.compile(rf"(?P<id>\S+)\s+\S+\s+\S+\s+(?P<start>{_TIME})\s+{_TIME}(\s+<\S*>)?(?P<text>(\s.*)?)"),  # STM
    re.compile(rf"(?P<id>\S+)\s+\S+\s+(?P<start>{_TIME})\s+{_TIME}\s+(?P<text>\S+)(\s+\S+)?"),  # CTM
)
_LAYOUTS = (
    re.compile(r'\(\s*(?P<id>\S+)\s+"(?P<text>.*)"\s*\)'),  # Festival
    re.compile(r"(?P<id>[^|]+)\|(.*?\|)??(?P<text>[^|]*)\|*"),  # LJSpeech, whose last column is the spoken form
    re.compile(r"(?P<text>.*)\((?P<id>[^\s()]+)\)"),  # sclite and Sphinx
    re.compile(r'"?(?P<id>[^\s,;"]+)"?[,;](?P<text>.*)'),
    re.compile(r"(?P<id>\S+?)[:.)]?(?P<text>(\s.*)?)"),  # Kaldi and LibriSpeech
)
_SAMPLE_NUMBERS = re.compile(r"^0 \d{3,} ")  # TIMIT
_ONE_EACH_ENDINGS = (".txt", ".lab")

AreIds = Callable[[list[str]], bool]


def read_transcripts(path: Path, are_ids: AreIds, count: int) -> Table:
    """`are_ids` tells whether some words name the `count` utterances, since an id can look like a text's first word."""
    if path.is_dir():
        return _from_folder(path)
    if path.suffix.lower() in LOGITS_ENDINGS:
        with saved_objects(path) as contents:
            return table_of(row for content in contents for row in texts_in(content))
    lines = table_lines(path)
    with located(f"{path}: ", LogitsError):
        if is_json(path.suffix, lines):
            return table_of(row for content in json_documents(lines) for row in texts_in(content))
        return table_with_header(lines, roles.TABLE_REFERENCE) or _without_header(lines, path, are_ids, count)


def _without_header(lines: list[str], path: Path, are_ids: AreIds, count: int) -> Table:
    filled = [line.strip() for line in lines if line.strip(" \t,;") and not line.startswith(";;")]
    first_cells = re.split(r"\t|[,;](?! )", filled[0]) if filled else []
    if len(first_cells) > 1 and roles.plain(first_cells[0]) in roles.TABLE_ID:
        raise LogitsError(f"Its header, {filled[0][:60]!r}, has no column named 'text'.")
    for layout in _TIMED_LAYOUTS:
        if filled and all(map(layout.fullmatch, filled)):
            return _joined_in_time(filter(None, map(layout.fullmatch, filled)))
    rows = [cells for _, cells in cells_of(lines, 0, "\t")]
    width = filled_width(rows)
    if width == 2:
        table = Table(["id", "text"], rows)
        is_id_last = not are_ids(table.column("id")) and are_ids(table.column("text"))
        if is_id_last:
            return Table(["text", "id"], rows)
        return table
    if width == 1 and (with_ids := _with_ids([cells[0] for cells in rows], are_ids)):
        return with_ids
    has_separators = any(re.search(r"[,;]\S", re.sub('"[^"]*"', "", line)) for line in filled)
    if width > 2 or (path.suffix.lower() == ".csv" and has_separators):
        raise LogitsError("Its columns need a header, with one named 'text'.")
    # An empty line is an utterance in which nothing was said, if that gives each utterance a line.
    if len(rows) < count == len("\n".join(lines).rstrip().split("\n")):
        texts = iter(rows)
        rows = [next(texts, []) if line.strip() else [] for line in lines[:count]]
    return Table(["text"], rows)


def _with_ids(lines: list[str], are_ids: AreIds) -> Table | None:
    if all(re.match(rf"{number}[.)]\s", line) for number, line in enumerate(lines, 1)):  # a numbered list
        return Table(["text"], [line.split(maxsplit=1)[1:] for line in lines])
    for layout in _LAYOUTS:
        matches = [match for match in map(layout.fullmatch, lines) if match]
        if 2 * len(matches) > len(lines) and are_ids([match["id"] for match in matches]):
            if stray := next((line for line in lines[1:] if not layout.fullmatch(line)), None):
                raise LogitsError(f"Most lines have an id, but not {stray[:40]!r}.")
            return Table(["id", "text"], [[match["id"], match["text"].strip()] for match in matches])
    return None


def _joined_in_time(matches: Iterable[re.Match[str]]) -> Table:
    parts: dict[str, list[str]] = {}
    for match in sorted(matches, key=lambda match: float(match["start"])):
        if "ignore_time_segment" not in match["text"].lower():
            parts.setdefault(match["id"], []).append(match["text"].strip())
    return Table(["id", "text"], [[name, " ".join(texts)] for name, texts in parts.items()])


def _from_folder(folder: Path) -> Table:
    """A file for each utterance, or LibriSpeech's one for each chapter."""
    rows = []
    for file in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if file.suffix.lower() in _ONE_EACH_ENDINGS and file.is_file() and not is_hidden:
            lines = [line for line in table_lines(file) if line.strip()]
            if file.name.endswith(".trans.txt"):
                rows += [line.split(maxsplit=1) for line in lines]
            else:
                rows.append([file.stem, _SAMPLE_NUMBERS.sub("", " ".join(lines)).removeprefix(f"{file.stem}\t")])
    return Table(["id", "text"], rows)
