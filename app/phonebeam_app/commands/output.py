"""Results on standard output, and everything else on standard error."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm

from phonebeam import Decoding, LogitsError, OptionError, Result, Transcript, Utterance
from phonebeam_app.shared.remarks import remarks

_CAUSES_SHOWN = 10


def one_line(name: str) -> str:
    """An id that cannot break the line or its columns."""
    return " ".join(name.split())


def tell(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def refuse_to_replace(path: Path, overwrite: bool) -> None:
    """Raise if the path may not be written. Call it before any work, so that a long run never ends in a refusal."""
    if path.is_dir():
        raise OptionError(f"{path} is a folder, not a file.")
    if path.exists() and not overwrite:
        raise OptionError(f"{path} exists. Add --overwrite to replace it.")


def text_line(name: str, decoded: Result | Transcript, output_format: str) -> str:
    if output_format == "json":
        return json.dumps({"id": name} | decoded.to_dict())
    if output_format == "display":
        return f"{one_line(name)}\t{one_line(decoded.display)}"
    return f"{one_line(name)}\t{decoded.text}"


def print_result(name: str, result: Result, output_format: str) -> None:
    """One line, flushed at once, so that an interrupted run keeps what it has decoded."""
    tqdm.write(text_line(name, result, output_format), file=sys.stdout)
    sys.stdout.flush()
    for remark in remarks(result):
        tell(f"{one_line(name)}: {remark}")


def report_outcomes(
    decoding: Decoding,
    count: int,
    source: str,
    show: Callable[[Utterance, Result], None],
    skip: Callable[[], None] = lambda: None,
) -> bool:
    """Show each result as it comes, and then each cause of refusal once. Returns whether all were decoded."""
    for notice in decoding.notices:
        tell(f"{source}: {notice}")
    refused: dict[str, list[str]] = {}
    # The bar shows on a terminal only.
    bar = tqdm(decoding.outcomes, Path(source).name, count, unit=" utterances", disable=None, leave=False)
    for utterance, result, _ in bar:
        if isinstance(result, LogitsError):
            refused.setdefault(str(result), []).append(utterance.id)
            skip()
        else:
            show(utterance, result)
    for cause, names in list(refused.items())[:_CAUSES_SHOWN]:
        subject = names[0]
        if len(names) > 1:
            subject += f" and {len(names) - 1} more"
        tell(f"phonebeam: {source}, {subject}: {cause}")
    if len(refused) > _CAUSES_SHOWN:
        tell(f"phonebeam: {source}: {sum(map(len, refused.values())):,} utterances were refused in all.")
    return not refused
