"""Each feature, through each interface. A case prepares its input for a `part`, and returns the work to time."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import phonebeam
from phonebeam import Sentence, Utterance, training
from phonebeam.io import joined_hotwords, read_prose
from scaling_inputs import LABELS, Inputs, Page

Work = Callable[[], object]
Prepare = Callable[[Inputs, range], Work]

_CHUNK = 4  # frames
_NUMBERS = "it costs three dollars and fifty cents on march twenty second at four thirty"


class Case(NamedTuple):
    name: str
    size: int  # of the small input
    unit: str
    prepare: Prepare


CASES: list[Case] = []


def case(name: str, size: int, unit: str) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        CASES.append(Case(name, size, unit, prepare))
        return prepare

    return register


def long_case(name: str, work: Callable[[Inputs, Utterance], object], count: int = 3) -> None:
    """A case whose input is one utterance, which grows."""
    case(f"{name}, one long utterance", count, "sentences")(
        lambda given, part: partial(work, given, given.joined(part))
    )


def streamed(session: Any, frames: Any) -> str:
    for start in range(0, len(frames), _CHUNK):
        session.feed(frames[start : start + _CHUNK])
    return str(session.finish().display)


def noisy(logits: Any, count: int) -> list[Any]:
    """Synthetic outputs of several models."""
    random = np.random.default_rng(count)
    return [logits + random.normal(0, 0.7, logits.shape).astype(np.float32) for _ in range(count)]


def letter_logits(text: str) -> Any:
    """Synthetic: a frame for each letter, and a blank after it."""
    path = [column for letter in text for column in (LABELS.index(letter), 0)]
    return noisy(8 * np.eye(len(LABELS), dtype=np.float32)[path], 1)[0]


def records_file(given: Inputs, utterances: list[Utterance]) -> Path:
    path = given.path("trials.pkl")
    path.write_bytes(pickle.dumps([{"id": one.id, "logits": one.logits, "text": one.reference} for one in utterances]))
    return path


def lessons(given: Inputs, count: int) -> dict[str, Any]:
    """Synthetic lessons: words, phrases and whole sentences in equal parts."""
    taught: dict[str, Any] = {}
    for index, word in enumerate(given.words(count)):
        [result] = given.results(range(index, index + 1))
        before = " ".join(result.text.split()[:2])
        if index % 3 == 0:
            taught[word] = 3.0
        elif index % 3 == 1:
            taught[f"{before} {word}"] = 2.0
        else:
            taught[f"{before} {word}."] = {"bonus": 0.0, "heard": " ".join(sound for sound, _ in result.heard)}
    return taught


def corrected(result: phonebeam.Result, word: str) -> str:
    return " ".join([*result.text.split()[:-1], word])


def backward(given: Inputs, utterances: list[Utterance]) -> None:
    import torch

    from phonebeam.training.sequence import sequence_loss

    logits = torch.nn.utils.rnn.pad_sequence([torch.tensor(one.logits) for one in utterances], batch_first=True)
    lengths = [len(one.logits) for one in utterances]
    loss = sequence_loss(given.decoder, logits.requires_grad_(), lengths, [str(one.reference) for one in utterances])
    torch.autograd.backward(loss)


def ask_rig(rig: Any, hotwords: str) -> None:
    rig.client.xadd("remote_lm_set_hotwords", {"hotwords": hotwords})
    if error := rig.answer("remote_lm_done_setting_hotwords").get(b"error"):
        raise RuntimeError(error)


def tell_rig(rig: Any, utterances: list[Any]) -> None:
    for logits in utterances:
        for start in range(0, len(logits), _CHUNK):
            rig.send(logits[start : start + _CHUNK])
        rig.finalize()


long_case("library: decode", lambda given, long: given.decoder.decode(long.logits).to_dict())
long_case("library: session", lambda given, long: streamed(given.decoder.session(), long.logits))
long_case("library: score", lambda given, long: given.decoder.score(long.logits, [str(long.reference)]))
long_case("library: evaluate", lambda given, long: training.to_html(training.evaluate(given.decoder, [long])))
long_case("library: align", lambda given, long: given.decoder.align(long.logits, str(long.reference)))
long_case("library: encode", lambda given, long: given.decoder.encode(str(long.reference)))
long_case("library: sequence_loss", lambda given, long: backward(given, [long]), 1)
long_case("library: torchaudio adapter", lambda given, long: given.as_torchaudio(long.logits), 1)
long_case("library: merge", lambda given, long: given.decoder.decode_merged(noisy(long.logits, 3)), 1)
long_case("library: fake_logits", lambda given, long: phonebeam.fake_logits(str(long.reference), given.decoder))
long_case("library: written", lambda given, long: given.decoder.written(str(long.reference)), 10)
long_case("library: LLM", lambda given, long: given.with_llm.decode(long.logits).display, 1)
long_case("rig: frames", lambda given, long: tell_rig(given.rig, [long.logits]), 2)


@case("library: suggest, one long utterance", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    logits = given.joined(part).logits
    result = given.decoder.decode(logits)
    return partial(given.decoder.suggest, logits, result, len(result.words) // 2)


@case("library: alternatives, one long utterance", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    result = given.decoder.decode(given.joined(part).logits)
    return lambda: (phonebeam.replacements(result), phonebeam.display_replacements(result))


@case("library: learn, one long utterance", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    long = given.joined(part)
    session = given.decoder.session()
    return partial(session.learn, session.finish(long.logits), str(long.reference))


@case("library: decode_batch", 30, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(given.decoder.decode_batch, given.logits(part), workers=1)


@case("library: session", 10, "utterances")
def _(given: Inputs, part: range) -> Work:
    session = given.decoder.session()
    return lambda: [session.finish(logits).display for logits in given.logits(part)]


@case("library: evaluate", 10, "utterances")
def _(given: Inputs, part: range) -> Work:
    return lambda: training.to_html(training.evaluate(given.decoder, given.utterances(part), workers=1))


@case("library: sequence_loss", 3, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(backward, given, given.utterances(part))


@case("library: pyctcdecode adapter, one long utterance", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(given.letter_decoder.decode_beams, letter_logits(" ".join(given.texts(part))))


@case("library: pyctcdecode adapter, hotwords", 200, "words")
def _(given: Inputs, part: range) -> Work:
    return partial(given.letter_decoder.decode, letter_logits(*given.texts(range(1))), hotwords=given.words(len(part)))


@case("library: score", 20, "candidates")
def _(given: Inputs, part: range) -> Work:
    [result] = given.results(range(1))
    texts = [corrected(result, text.split()[-1]) for text in given.texts(part)]
    return partial(given.decoder.score, given.logits(range(1))[0], texts)


@case("library: merge", 3, "models")
def _(given: Inputs, part: range) -> Work:
    outputs = [noisy(logits, len(part)) for logits in given.logits(range(3))]
    return lambda: list(map(given.decoder.decode_merged, outputs))


@case("library: n-best list", 100, "hypotheses")
def _(given: Inputs, part: range) -> Work:
    decoder = given.decoder.with_options(n_best=len(part))
    return lambda: [decoder.decode(logits).to_dict() for logits in given.logits(range(5))]


@case("library: suggest", 6, "suggestions")
def _(given: Inputs, part: range) -> Work:
    return partial(given.decoder.suggest, given.logits(range(1))[0], given.results(range(1))[0], 1, len(part))


@case("library: phoneme strings, one long utterance", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(given.decoder.decode_phonemes, " ".join(str(one.phonemes) for one in given.strings(part)))


@case("library: phoneme strings", 10, "utterances")
def _(given: Inputs, part: range) -> Work:
    return lambda: list(given.decoder.decode_utterances(given.strings(part), workers=1).outcomes)


@case("library: fit_confusions", 30, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(training.fit_confusions, given.strings(part), given.decoder.model)


@case("library: new hotwords", 200, "words")
def _(given: Inputs, part: range) -> Work:
    return partial(given.decoder.session, hotwords=given.words(len(part)))


@case("library: new hotword phrases", 100, "phrases")
def _(given: Inputs, part: range) -> Work:
    return partial(given.decoder.session, hotwords=[f"dear {word}" for word in given.words(len(part))])


@case("library: decode among hotwords", 200, "words")
def _(given: Inputs, part: range) -> Work:
    words = given.words(len(part))
    given.decoder.resolve_hotwords(words)
    return lambda: [given.decoder.decode(logits, hotwords=words) for logits in given.logits(range(10))]


@case("library: stored lessons", 200, "lessons")
def _(given: Inputs, part: range) -> Work:
    return partial(given.decoder.session().set_learned, lessons(given, len(part)))


@case("library: learn among lessons", 200, "lessons")
def _(given: Inputs, part: range) -> Work:
    session = given.decoder.session()
    session.set_learned(lessons(given, len(part)))
    [result] = given.results(range(1))
    return partial(session.learn, result, corrected(result, *given.words(1)))


@case("library: written numbers", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(given.decoder.written, " ".join(f"{text} {_NUMBERS}" for text in given.texts(part)))


@case("library: correct written numbers", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    text = " ".join(f"{text} {_NUMBERS}" for text in given.texts(part))
    result = given.decoder.decode(phonebeam.fake_logits(text, given.decoder))
    return partial(phonebeam.with_text, result, result.display.replace("$3.50", "$4.50"))


@case("library: spoken_words", 100, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(phonebeam.spoken_words, " $3.50 at 4:30. ".join(given.prose(part)))


@case("library: subtitles", 30, "sentences")
def _(given: Inputs, part: range) -> Work:
    sentences = [Sentence.from_result(one, 12.0 * index, 0.02) for index, one in enumerate(given.results(part))]
    return lambda: (phonebeam.to_srt(sentences), phonebeam.to_vtt(sentences))


@case("library: subtitles, one long utterance", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(phonebeam.to_srt, [Sentence.from_result(given.decoder.decode(given.joined(part).logits), 0, 0.02)])


@case("library: read a pickle", 100, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(phonebeam.read_utterances, records_file(given, given.utterances(part)))


@case("library: read an npz with references", 100, "utterances")
def _(given: Inputs, part: range) -> Work:
    path = given.path("trials.npz")
    arrays: dict[str, Any] = {one.id: one.logits for one in given.utterances(part)}
    np.savez(path, **arrays)
    references = given.file("references.txt", [f"{one.id}\t{one.reference}" for one in given.utterances(part)])
    return lambda: phonebeam.with_references(phonebeam.read_utterances(path), references)


@case("library: read a table", 500, "rows")
def _(given: Inputs, part: range) -> Work:
    rows = [f"u{index}\t{one.phonemes}\t{one.reference}" for index, one in enumerate(given.strings(part))]
    return partial(phonebeam.read_utterances, given.file("strings.tsv", ["id\tphonemes\ttext", *rows]))


@case("library: read prose", 500, "sentences")
def _(given: Inputs, part: range) -> Work:
    path = given.file("book.txt", given.prose(part))
    return lambda: list(read_prose(path))


@case("library: read a table of hotwords", 500, "rows")
def _(given: Inputs, part: range) -> Work:
    return partial(phonebeam.parse_hotwords, "".join(f"{word},2\n" for word in given.words(len(part))))


@case("library: join hotword files", 500, "lines")
def _(given: Inputs, part: range) -> Work:
    return partial(joined_hotwords, *("".join(f"{word}: 2\n" for word in given.words(len(part))) for _ in range(2)))


@case("library: LLM", 1, "utterances")
def _(given: Inputs, part: range) -> Work:
    session = given.with_llm.session(rolling_context=True)
    return lambda: [session.finish(logits).display for logits in given.logits(part)]


@case("library: LLM context", 100, "sentences")
def _(given: Inputs, part: range) -> Work:
    context = " ".join([*given.prose(part), *given.words(1)])
    return partial(given.with_llm.decode, given.logits(range(1))[0], context=context)


@case("library: transducer, one long utterance", 2, "sentences")
def _(given: Inputs, part: range) -> Work:
    frames = np.concatenate(given.encoder_outputs(part))
    return lambda: given.transducer.decode(frames).display


@case("library: transducer session, one long utterance", 2, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(streamed, given.transducer.session(), np.concatenate(given.encoder_outputs(part)))


@case("library: transducer", 4, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(given.transducer.decode_batch, given.encoder_outputs(part))


@case("library: transducer hotwords", 500, "words")
def _(given: Inputs, part: range) -> Work:
    return partial(given.transducer.decode, *given.encoder_outputs(range(1)), hotwords=given.words(len(part)))


@case("library: audio, light model", 1, "recordings")
def _(given: Inputs, part: range) -> Work:
    return partial(given.transcriber.transcribe, given.audio(part))


@case("command: decode", 30, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(given.command, "decode", records_file(given, given.utterances(part)), "--format", "json")


@case("command: decode, merged", 5, "utterances")
def _(given: Inputs, part: range) -> Work:
    utterances = given.utterances(part)
    others = [one._replace(logits=noisy(one.logits, 1)[0]) for one in utterances]
    return partial(given.command, "decode", "--merge", records_file(given, utterances), records_file(given, others))


@case("command: evaluate", 20, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(given.command, "evaluate", records_file(given, given.utterances(part)))


@case("command: evaluate, one long utterance", 5, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(given.command, "evaluate", records_file(given, [given.joined(part)]))


@case("command: align", 20, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(given.command, "align", records_file(given, given.utterances(part)))


@case("command: hotwords", 300, "words")
def _(given: Inputs, part: range) -> Work:
    return partial(given.command, "hotwords", given.file("hotwords.txt", given.words(len(part))))


@case("command: train-lm", 400, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(given.command, "train-lm", given.file("text.txt", given.prose(part)), "--output", given.path("lm"))


@case("rig: frames", 2, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(tell_rig, given.rig, given.logits(part))


@case("rig: hotwords", 200, "words")
def _(given: Inputs, part: range) -> Work:
    text = "\n".join(given.words(len(part)))
    return lambda: list(map(partial(ask_rig, given.rig), [text, ""]))


@case("app: upload", 15, "utterances")
def _(given: Inputs, part: range) -> Work:
    return partial(given.page().upload, "Upload logits or phonemes", records_file(given, given.utterances(part)))


@case("app: upload, one long utterance", 3, "sentences")
def _(given: Inputs, part: range) -> Work:
    return partial(given.page().upload, "Upload logits or phonemes", records_file(given, [given.joined(part)]))


@case("app: hotwords", 200, "words")
def _(given: Inputs, part: range) -> Work:
    return partial(given.page().apply_hotwords, "\n".join(given.words(len(part))))


@case("app: sentences, one after another", 15, "sentences")
def _(given: Inputs, part: range) -> Work:
    page = given.page()
    return lambda: list(map(page.hear, given.logits(part)))


def page_with_lines(given: Inputs, part: range) -> Page:
    page = given.page()
    for result in given.results(part):
        page.add_line(result)
    return page


@case("app: reload a transcript", 100, "lines")
def _(given: Inputs, part: range) -> Work:
    return page_with_lines(given, part).reload


@case("app: download a transcript", 100, "lines")
def _(given: Inputs, part: range) -> Work:
    from phonebeam_app.web.render.exports import download

    visitor = page_with_lines(given, part).visitor
    return lambda: [download(visitor, "transcript", ending) for ending in ("txt", "srt", "csv")]


@case("app: clear corrected lines with their lessons", 100, "lines")
def _(given: Inputs, part: range) -> Work:
    page = page_with_lines(given, part)
    page.visitor.profile.set_learned(learned(given, len(part)))
    for entry in page.visitor.transcript:
        entry.correct(corrected(entry.result, "again"))
    return partial(page.sync, {"action": "clear", "entries": [entry.id for entry in page.visitor.transcript]})


@case("app: correct among lessons", 200, "lessons")
def _(given: Inputs, part: range) -> Work:
    page = given.page()
    page.visitor.profile.set_learned(learned(given, len(part)))
    entry = page.hear(*given.logits(range(1)))
    return partial(page.sync, {"action": "write", "entry": entry.id, "text": corrected(entry.result, *given.words(1))})


def learned(given: Inputs, count: int) -> tuple[phonebeam.Hotword, ...]:
    session = given.decoder.session()
    session.set_learned(lessons(given, count))
    return session.get_learned()
