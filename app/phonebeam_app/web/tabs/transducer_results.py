"""Several ways to decode a transducer's outputs, side by side."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from phonebeam import Utterance
from phonebeam.training import align
from phonebeam_app.web.render import views
from phonebeam_app.web.state.entries import Entry, coverage, error_rate, favoured
from phonebeam_app.web.state.scores import Columns, score_columns
from phonebeam_app.web.state.speaker import Speaker

SCOPE = "variants"

_WEIGHTS = {"lm_alpha": "LM", "lm_beta": "subtracted", "llm_alpha": "LLM"}


class Variant(NamedTuple):
    name: str
    entries: list[Entry]
    seconds: float
    weights: dict[str, float]  # those that act
    held_out_wer: float | None = None


def decoded_variant(name: str, decoder: Any, utterances: Sequence[Utterance], speaker: Speaker) -> Variant:
    hotwords = speaker.hotwords
    frame_seconds = decoder.model.frame_seconds or 0.08
    decoder.without_llm().decode(utterances[0].logits[:2])  # so that the time is not that of a first call
    outcomes = list(decoder.decode_utterances(utterances, hotwords=hotwords, context=speaker.context).outcomes)
    entries = []
    for outcome in outcomes:
        entry = Entry(f"{outcome.utterance.id} ({name})", outcome.required(), favoured(hotwords))
        entry.reference = outcome.utterance.reference
        entry.normaliser = decoder.normaliser
        entry.frame_seconds = frame_seconds
        entries.append(entry)
    options = decoder.options
    weights = {}
    if decoder.lm:
        weights["lm_alpha"] = options.lm_alpha
    if options.lm_type != "shallow":
        weights["lm_beta"] = options.lm_beta
    if decoder.llm:
        weights["llm_alpha"] = options.llm_alpha
    return Variant(name, entries, sum(outcome.seconds for outcome in outcomes), weights)


def comparison(variants: Sequence[Variant], ids: Sequence[str], source: str) -> str:
    rows = []
    for index, name in enumerate(ids):
        first = variants[0].entries[index]
        wanted = first.normaliser(first.result.text if first.reference is None else first.reference)
        cells = [_cell(variant.entries[index], wanted) for variant in variants]
        rows.append([f"<small>{escape(name)}</small><br>{escape(first.reference or '')}", *cells])
    header = ["Reference", *(variant.name for variant in variants)]
    scored = coverage(variants[0].entries) if error_rate(variants[0].entries) else ""
    return (
        f'<div class="pb-head"><h3>Variants</h3><div>{views.downloads(SCOPE)}</div></div>'
        + views.note(f"From {source}{scored}.")
        + _totals(variants)
        + views.note("Boxed words differ from the reference, or else from the first variant. ∅ is a missing word.")
        + f'<div class="pb-wide">{views.table("Texts side by side", header, rows, range(len(header)))}</div>'
    )


def variant_columns(variants: Sequence[Variant]) -> Columns:
    columns: Columns = {}
    for variant in variants:
        weights = {name: variant.weights.get(name) for name in _WEIGHTS}
        settings = {"variant": variant.name, **weights, "cross_validated_wer": variant.held_out_wer}
        columns |= score_columns(variant.entries, settings)
    return columns


def _totals(variants: Sequence[Variant]) -> str:
    header = ["Variant", "WER", "Weights", "ms in all"]
    rows = [
        [
            escape(variant.name),
            error_rate(variant.entries) or "no references",
            ", ".join(f"{_WEIGHTS[name]} {value:g}" for name, value in variant.weights.items()),
            f"{1000 * variant.seconds:,.0f}",
        ]
        for variant in variants
    ]
    if variants[0].held_out_wer is None:
        return views.table("Variants", header, rows, (0,))
    rows = [[*row, f"{variant.held_out_wer:.1f}%"] for row, variant in zip(rows, variants, strict=True)]
    return views.table("Variants", [*header, "Cross-validated WER"], rows, (0,)) + views.note(
        "The weights were tuned on these utterances, which flatters their WER. Compare by the cross-validated one: "
        "there each utterance has the weights that were best for the others, and no LLM."
    )


def _cell(entry: Entry, wanted: list[str]) -> str:
    text = views.differences(align(wanted, entry.normaliser(entry.result.text)))
    if entry.is_corrected:
        text += " <small>(corrected)</small>"
    return f"{text}<br>" + views.button("Inspect", "inspect", f"Inspect {entry.label[:80]}", entry=entry.id)
