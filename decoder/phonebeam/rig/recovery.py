"""Where to take up the requests that an earlier service left in the streams."""

from dataclasses import dataclass, field

import redis

from phonebeam.rig.connection import NO_ID, EntryId, end_of, latest_entry, parse_id
from phonebeam.rig.protocol import Streams

_ABANDONED_MILLISECONDS = 10 * 60_000
_LEFT_OUT = "Frames from before the service started were left out, so this sentence may lack words."


@dataclass(frozen=True)
class Recovery:
    """By request stream, `cursors` has the id to read on from, and `answered` the last id that has an answer."""

    cursors: dict[str, EntryId] = field(default_factory=dict)
    answered: dict[str, EntryId] = field(default_factory=dict)
    notice: str = ""


def plan_recovery(client: redis.Redis, streams: Streams, start: EntryId, was_served: bool) -> Recovery:
    """Go back from `start`, the launch, to the beginning of the open sentence.

    Unless some decoder has used these streams (`was_served`), nothing before the launch is taken up.
    """
    answer_streams = {
        streams.input: streams.partial,
        streams.finalize: streams.final,
        streams.reset: streams.reset_done,
    }
    latest = {stream: _latest_id(client, stream, start) for stream in answer_streams}
    answered = {stream: _last_answered(client, answers) for stream, answers in answer_streams.items()}
    last_millisecond = max(latest.values())[0]

    # A backlog is answered, but not what came long before the client's last request.
    finished_before = max(answered[streams.finalize], end_of(last_millisecond - _ABANDONED_MILLISECONDS))
    finalize = _latest_id(client, streams.finalize, min(finished_before, start))
    # Within a millisecond, frames count as before a finalize and after a reset.
    cursor = min(max(end_of(finalize[0]), end_of(latest[streams.reset][0] - 1)), start)

    is_waiting = any(latest[stream] > max(answered[stream], cursor) for stream in answer_streams)
    is_abandoned = not is_waiting and start[0] - last_millisecond > _ABANDONED_MILLISECONDS
    if is_abandoned or not was_served:
        last_end = max(latest[streams.finalize], latest[streams.reset])
        if latest[streams.input] > last_end:
            return Recovery(answered=answered, notice=_LEFT_OUT)
        return Recovery(answered=answered)

    cursors = dict.fromkeys(answer_streams, cursor)
    cursors[streams.reset] = min(max(cursor, answered[streams.reset]), start)
    cursors[streams.update] = min(_last_answered(client, streams.update_done), start)
    is_cut = answered[streams.input] > cursor and _has_lost_first_input(client, streams)
    return Recovery(cursors, answered, _LEFT_OUT if is_cut else "")


def _latest_id(client: redis.Redis, stream: str, limit: EntryId) -> EntryId:
    entry = latest_entry(client, stream, limit)
    return entry.id if entry else NO_ID


def _last_answered(client: redis.Redis, answers: str) -> EntryId:
    entry = latest_entry(client, answers)
    if entry is None:
        return NO_ID
    if b"-" in entry.fields.get("request", b""):
        return parse_id(entry.fields["request"])
    return end_of(entry.id[0])  # another decoder's answers name no request


def _has_lost_first_input(client: redis.Redis, streams: Streams) -> bool:
    """Whether the input stream was trimmed or flushed in mid-sentence."""
    partial = latest_entry(client, streams.partial)
    if partial is None or not partial.fields.get("first_request"):
        return False
    first = parse_id(partial.fields["first_request"])
    return _latest_id(client, streams.input, first) != first
