"""The inputs and the interfaces that scaling.py times. Each is made when a case first needs it."""

import contextlib
import io
import itertools
import os
import random
import string
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from common import hotword_lists, load_logits, load_strings
from phonebeam import DEFAULT_LLM, Decoder, Result, Utterance, load_llm
from phonebeam.io import asset_path
from phonebeam_app import cli
from phonebeam_assets.building.recordings import read_table

LABELS = ["", " ", "'", *string.ascii_lowercase]


class Page:
    """One page of the app, without a browser. It sends what the page's scripts would."""

    def __init__(self, blocks: Any, studio: Any, key: str) -> None:
        self._blocks = blocks
        self._studio = studio
        self._key = key
        self._numbers = itertools.count(1)
        self._shown: dict[str, Any] = {}
        self.sync()
        self.visitor = studio.visitors.get(key)

    def sync(self, *actions: dict[str, Any]) -> None:
        from phonebeam_app.web.wiring.sync import sync

        numbered = [{"number": next(self._numbers), **action} for action in actions]
        reply = sync(self._studio, {"key": self._key, "page": self._key, "actions": numbered, **self._shown})
        self._shown = {"profile": reply["profile"], "since": reply["revision"]}
        if problems := self._studio.visitors.get(self._key).problems:
            raise RuntimeError(problems)

    def reload(self) -> None:
        self._shown = {}
        self.sync()

    def apply_hotwords(self, text: str) -> None:
        editor = {"action": "set", "name": "hotwords", "value": text, "was": self.visitor.hotword_text}
        self.sync(editor, {"action": "hotwords"})

    def add_line(self, result: Result) -> Any:
        from phonebeam_app.web.state.entries import Entry, favoured

        entry = Entry("Spoken", result, favoured(self.visitor.hotwords))
        self.visitor.profile.add_spoken(entry)
        return entry

    def hear(self, logits: Any) -> Any:
        """Decode a sentence as a recording does, and show it."""
        decoder = self.visitor.models.decoder(self.visitor.choices | {"adapt": False}, uses_llm=False)
        entry = self.add_line(self.visitor.session(decoder).finish(logits))
        self.sync()
        return entry

    def upload(self, label: str, path: Path) -> None:
        import gradio as gr

        [button] = [block for block in self._blocks.blocks.values() if getattr(block, "label", None) == label]
        [event] = [event for event in self._blocks.fns.values() if (button._id, "upload") in event.targets]
        values = {control: control.value for control in event.inputs} | {button: str(path)}
        *_, last = event.fn(values, gr.Request(session_hash=self._key), None)
        if 'role="alert"' in str(last):
            raise RuntimeError(last)
        self.sync()


class Inputs(contextlib.ExitStack):
    """The methods that take a `part` return those items of an endless series. Close it to stop its servers."""

    def __init__(self, data: Path, split: str, seed: int, folder: Path) -> None:
        super().__init__()
        self.data = data
        self.split = split
        self.random = random.Random(seed)
        self.decoder = Decoder.load()
        self._folder = folder
        self._numbers = itertools.count()
        self._utterances = load_logits(data, split, "hard").utterances()
        self.random.shuffle(self._utterances)
        self._new_words = self._unused_words()

    def utterances(self, part: range) -> list[Utterance]:
        return [item._replace(id=f"u{index}") for index, item in zip(part, _items(self._utterances, part), strict=True)]

    def logits(self, part: range) -> list[Any]:
        return [utterance.logits for utterance in self.utterances(part)]

    def texts(self, part: range) -> list[str]:
        return [str(utterance.reference).lower() for utterance in self.utterances(part)]

    def joined(self, part: range) -> Utterance:
        """One long utterance."""
        return Utterance("long", np.concatenate(self.logits(part)), " ".join(self.texts(part)))

    def results(self, part: range) -> list[Result]:
        return _items(self._results, part)

    def strings(self, part: range) -> list[Utterance]:
        return _items(self._strings, part)

    def prose(self, part: range) -> list[str]:
        return _items(self._prose, part)

    def audio(self, part: range) -> Path:
        """A file with these recordings, one after another."""
        import soundfile

        folder = self.data / "speech" / self.split
        clips = [soundfile.read(next(folder.glob(f"{item.id}.*")))[0] for item in _items(self._utterances, part)]
        path = self.path("speech.wav")
        soundfile.write(path, np.concatenate(clips), 16_000)
        return path

    def words(self, count: int) -> list[str]:
        """Rare words, and names made of two, that no case has used yet. So no cache has them."""
        return list(itertools.islice(self._new_words, count))

    def path(self, name: str) -> Path:
        """Where a new file can go."""
        folder = self._folder / str(next(self._numbers))
        folder.mkdir()
        return folder / name

    def file(self, name: str, lines: Sequence[str]) -> Path:
        path = self.path(name)
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    @staticmethod
    def command(*arguments: object) -> None:
        """Run a command in this process, so its time has the loading of the model but no imports."""
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as messages:
            status = cli.main(list(map(str, arguments)))
        if status:
            raise RuntimeError(messages.getvalue())

    def page(self) -> Page:
        blocks, studio = self._app
        return Page(blocks, studio, f"page{next(self._numbers)}")

    @cached_property
    def rig(self) -> Any:
        """The client of a service that runs in this process, behind a private redis-server."""
        from phonebeam.rig import Service, redis_client
        from rig import Rig

        rig = Rig(str(self._folder))
        self.callback(rig.kill_redis)
        service = Service(self.decoder, redis_client("127.0.0.1", int(rig.port)))
        thread = threading.Thread(target=service.run)
        thread.start()
        self.callback(thread.join)
        self.callback(service.stop)
        rig.answer("remote_lm_args")
        return rig

    @cached_property
    def with_llm(self) -> Decoder:
        return self.decoder.with_llm(load_llm(DEFAULT_LLM))

    @cached_property
    def transcriber(self) -> Any:
        from phonebeam.audio import Transcriber

        return Transcriber.load(self.decoder, "light")

    @cached_property
    def transducer(self) -> Any:
        from phonebeam.transducer import TransducerDecoder

        return TransducerDecoder.load()

    @cached_property
    def letter_decoder(self) -> Any:
        from phonebeam.pyctcdecode import build_ctcdecoder

        return build_ctcdecoder(LABELS, str(self.decoder.model.ngram.path))

    def as_torchaudio(self, logits: Any) -> Any:
        import torch

        return self._torchaudio_decoder(torch.tensor(logits).log_softmax(1)[None])[0][0].timesteps

    @cached_property
    def _torchaudio_decoder(self) -> Any:
        from phonebeam.torchaudio import ctc_decoder

        lexicon, tokens, lm = (str(asset_path("english") / name) for name in ("lexicon.txt", "tokens.txt", "lm.bin"))
        return ctc_decoder(lexicon, tokens, lm, blank_token="BLANK", sil_token="SIL")

    def encoder_outputs(self, part: range) -> list[Any]:
        return _items(self._encoder_outputs, part)

    @cached_property
    def _encoder_outputs(self) -> list[Any]:
        from phonebeam.transducer import read_transducer_file, sample_file

        return [utterance.logits for utterance in read_transducer_file(sample_file()).utterances]

    @cached_property
    def _app(self) -> Any:
        from phonebeam_app.web.page import build_page

        os.environ["PHONEBEAM_DATA_DIR"] = str(self._folder / "kept")
        os.environ["GRADIO_TEMP_DIR"] = str(self._folder)
        return build_page(self.decoder, hosted=False, settings={})

    @cached_property
    def _results(self) -> list[Result]:
        return self.decoder.decode_batch(self.logits(range(len(self._utterances))), workers=1)

    @cached_property
    def _strings(self) -> list[Utterance]:
        return load_strings(self.data, "t15", self.split)

    @cached_property
    def _prose(self) -> list[str]:
        return [row["text"] for row in read_table(self.data / "everyday_speech" / "train.tsv")]

    def _unused_words(self) -> Iterator[str]:
        listed = itertools.chain.from_iterable(hotword_lists(self.data, self.split).values())
        rare = sorted({word for word in listed if word.isalpha() and self.decoder.normaliser(word) == [word]})
        used = set()
        while True:
            first, second = self.random.sample(rare, 2)
            for word in (first, f"{first[:4]}{second[-4:]}"):
                if word not in used and self.decoder.normaliser(word) == [word]:
                    used.add(word)
                    yield word if word is first else word.title()


def _items(items: Sequence[Any], part: range) -> list[Any]:
    return [items[index % len(items)] for index in part]
