"""What each request does, and what it is answered with. Nothing here knows Redis."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from phonebeam.core.errors import OptionError, PhonebeamError
from phonebeam.core.result import Partial, Result, Status
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.inputs.columns import ColumnSource
from phonebeam.ctc.session import Session
from phonebeam.io.hotwords import hotwords_text, parse_hotwords
from phonebeam.options.wfst import MEANINGFUL, WFST_PARAMETERS, number_in, options_for, parameters_of
from phonebeam.rig.connection import StreamEntry
from phonebeam.rig.finished import FinishedSentences
from phonebeam.rig.protocol import Fields, Streams, final_fields, frames_in, partial_fields
from phonebeam.training.labels import make_label

Answers = list[tuple[str, Fields]]

# They do nothing here, but clients read them back. The values are the WFST decoder's defaults.
_IDLE_PARAMETERS = {
    "min_active": 200,
    "lattice_beam": 8.0,
    "rescore": 0,
    "top_candidates_to_augment": 20,
    "score_penalty_percent": 0.01,
}
_MAX_REPORTED = 100
_MAX_CORRECTION_BYTES = 5000
_log = logging.getLogger("phonebeam")


class Responder:
    """Holds the sentence under way, and turns each request into its answers."""

    def __init__(
        self, decoder: Decoder, streams: Streams, columns: ColumnSource, parameters: Mapping[str, float]
    ) -> None:
        self._loaded = decoder
        self._streams = streams
        self._columns = columns
        self._hotwords = decoder.hotwords
        self._reported = set[str]()
        self._parameters: dict[str, float] = {}
        self._decoder = self._with_parameters(parameters)
        self._next_decoder = self._decoder
        self._session = self._new_session()
        self._partial = Partial()
        self._refused = 0
        self._first_request = ""
        self._notices: list[str] = []
        self._result = Result.empty()
        self._finished = FinishedSentences()
        decoder.align(np.eye(len(decoder.tokens))[:1], "", columns="model")  # so that no correction waits for compiling

    @property
    def has_sentence(self) -> bool:
        return self._partial.frames > 0

    def args(self) -> Fields:
        """The entry that publishes the parameters in use."""
        decoder = self._next_decoder
        models: Fields = {"lm_path": str(decoder.model.ngram.path), "do_opt": int(decoder.llm is not None)}
        parameters = _IDLE_PARAMETERS | parameters_of(decoder.options) | self._parameters
        return {**parameters, **models, "hotwords": hotwords_text(self._hotwords)}

    def add_notice(self, notice: str) -> None:
        """Give the result of the open sentence a notice."""
        self._notices.append(notice)

    def answer(self, request: StreamEntry, context: str) -> Answers:
        """Whatever goes wrong, the client gets its answer."""
        streams = self._streams
        errors = list[str]()

        def attempt(work: Callable[[], None]) -> None:
            try:
                work()
            except PhonebeamError as error:
                errors.append(str(error))
            except Exception as error:
                _log.exception("A request failed.")
                errors.append(f"It failed unexpectedly ({type(error).__name__}); the log says why.")

        answers: Answers
        if request.stream == streams.input:
            attempt(lambda: self._feed(request, context))
            if errors:
                self._refused += 1
            self._first_request = self._first_request or request.name
            answers = [(streams.partial, partial_fields(self._partial, self._first_request))]
        elif request.stream == streams.finalize:
            self._result = Result(self._partial.text, (), (), Status.OK, self._partial.frames)  # if finishing fails
            attempt(lambda: self._finish(context))
            columns = self._session.last_columns
            self._finished.finish(self._result, columns, self._first_request, request.name)
            final = final_fields(self._result, self._decoder.options, context, columns)
            answers = [
                (streams.final, {**final, "first_request": self._first_request}),
                (streams.finalize_done, {"done": 1}),
            ]
            attempt(self._begin)
        elif request.stream == streams.reset:
            attempt(self._begin)
            answers = [(streams.reset_done, {"done": 1})]
        elif request.stream == streams.correct:
            fields: dict[str, str] = {}
            attempt(lambda: fields.update(label=self._label(request.fields)))
            answers = [(streams.label, fields)]
        else:
            attempt(lambda: self._update(request.fields))
            done = streams.update_done if request.stream == streams.update else streams.hotwords_done
            answers = [(streams.args, self.args()), (done, {"done": 1})]
        for error in errors:
            _log.error(f"{request.stream} {request.name}: {error}")
        marks = {"request": request.name}
        if errors:
            marks["error"] = " ".join(errors)
            answers.insert(0, (streams.errors, {"stream": request.stream}))
        return [(stream, {**fields, **marks}) for stream, fields in answers]

    def close(self) -> None:
        self._session.close()

    def _feed(self, request: StreamEntry, context: str) -> None:
        self._session.set_context(context if self._decoder.llm else None)
        frames = frames_in(request.fields, len(self._decoder.tokens))
        self._partial = self._session.feed(frames)
        self._finished.feed(frames)

    def _finish(self, context: str) -> None:
        if context and not self._decoder.llm:
            self._report_once("The context has no effect without an LLM.")
        self._session.set_context(context if self._decoder.llm else None)
        result = self._session.finish()
        for notice in (*self._notices, *result.notices):
            self._report_once(notice)
        if self._refused:
            self.add_notice(f"{self._refused:,} of this sentence's inputs were refused, so it may lack words.")
        self._result = replace(result, notices=(*self._notices, *result.notices))

    def _label(self, fields: Mapping[str, bytes]) -> str:
        if "text" not in fields or len(fields["text"]) > _MAX_CORRECTION_BYTES:
            raise OptionError(f"A correction needs the field `text`, of at most {_MAX_CORRECTION_BYTES:,} bytes.")
        try:
            text = fields["text"].decode()
        except UnicodeDecodeError:
            raise OptionError("The text of a correction must be UTF-8.") from None
        request = fields.get("sentence", b"").decode(errors="replace")
        result, frames, first_request = self._finished.find(request)
        label = make_label(self._decoder, result, text, frames, self._hotwords)
        return json.dumps({"first_request": first_request, "request": request} | label)

    def _begin(self) -> None:
        self._finished.begin()
        self._partial = Partial()
        self._refused = 0
        self._first_request = ""
        self._notices = []
        self._session.discard()
        self._session.set_sentences(())
        self._follow_parameters()

    def _update(self, fields: Mapping[str, bytes]) -> None:
        """After an error, everything stays as it was."""
        texts = {name: value.decode(errors="replace") for name, value in fields.items()}
        hotword_text = texts.pop("hotwords", None)
        hotwords = self._hotwords
        if hotword_text is not None:
            hotwords = parse_hotwords(hotword_text)
            self._decoder.resolve_hotwords(hotwords)
        numbers = {name: number_in(name, text) for name, text in texts.items() if name in (*WFST_PARAMETERS, "do_opt")}
        self._report_idle(texts.keys() - numbers.keys())
        if any(self._parameters.get(name) != value for name, value in numbers.items()):
            self._next_decoder = self._with_parameters(numbers)
        self._hotwords = hotwords
        self._session.set_hotwords(hotwords)
        if not self.has_sentence:
            self._follow_parameters()

    def _with_parameters(self, changes: Mapping[str, float]) -> Decoder:
        parameters = self._parameters | dict(changes)
        decoder = self._loaded
        if parameters.get("do_opt") and not decoder.llm:
            raise OptionError("do_opt needs an LLM. Start the service with --do_opt or --llm.")
        decoder = decoder.with_options(**options_for(parameters, decoder.options))
        self._report_idle(parameters.keys() - {*MEANINGFUL, "do_opt"})
        self._parameters = parameters
        if parameters.get("do_opt", 1):
            return decoder
        return decoder.without_llm()

    def _follow_parameters(self) -> None:
        if self._next_decoder is not self._decoder:
            self._session.close()
            self._decoder = self._next_decoder
            self._session = self._new_session()

    def _new_session(self) -> Session:
        return self._decoder.session(hotwords=self._hotwords, columns=self._columns)

    def _report_idle(self, names: set[str]) -> None:
        for name in sorted(names):
            self._report_once(f"The parameter {name[:40]!r} has no meaning in Phonebeam, and is ignored.")

    def _report_once(self, message: str) -> None:
        if message not in self._reported and len(self._reported) < _MAX_REPORTED:
            self._reported.add(message)
            _log.warning(message)
