"""A model that loads in the background, so that nobody waits for ever for its download."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from phonebeam_app.web.state import limits
from phonebeam_app.web.state.limits import Problem

Value = TypeVar("Value")

_POLL_SECONDS = 0.25


class Lazy(Generic[Value]):
    """Loads once however many ask at the same time. A failure is reported once, and then tried again."""

    def __init__(self, load: Callable[[], Value], name: str, repository: str, megabytes: int) -> None:
        self._load = load
        self._name = name
        self._repository = repository
        self._megabytes = megabytes
        self._lock = threading.Lock()
        self._loaded: list[Value] = []
        self._attempt: Future[None] | None = None
        self._fetched = 0
        self._progressed = 0.0

    @property
    def is_ready(self) -> bool:
        return bool(self._loaded)

    @property
    def has_started(self) -> bool:
        return self.is_ready or self._attempt is not None

    def progress(self, timeout: float = _POLL_SECONDS) -> str:
        """Start it, and say how far it is; nothing once it is ready. Raises Problem if it has failed or stalled."""
        if self._loaded:
            return ""
        attempt = self._started()
        wait([attempt], timeout)
        with self._lock:
            if self._loaded:
                return ""
            fetched = self._bytes_fetched()
            if fetched != self._fetched:
                self._fetched = fetched
                self._progressed = time.monotonic()
            if attempt.done() or time.monotonic() - self._progressed > limits.STALL_SECONDS:
                if self._attempt is attempt:
                    self._attempt = None
                if attempt.done():
                    raise Problem(f"The {self._name} did not load: {attempt.exception()}")
                raise Problem(f"The {self._name} did not load: its download has stalled. Check the network.")
        if fetched >= 0.95e6 * self._megabytes:
            return f"Loading the {self._name}…"
        return f"Downloading the {self._name}, which happens once: {fetched / 1e6:.0f} of {self._megabytes} MB."

    def get(self) -> Value:
        while self.progress():
            pass
        return self._loaded[0]

    def _started(self) -> Future[None]:
        with self._lock:
            if self._attempt is None:
                self._attempt = Future()
                self._progressed = time.monotonic()
                threading.Thread(target=self._run, args=[self._attempt], daemon=True).start()
            return self._attempt

    def _run(self, attempt: Future[None]) -> None:
        try:
            self._loaded.append(self._load())
            attempt.set_result(None)
        except Exception as error:  # whatever it was, those who wait must hear of it
            attempt.set_exception(error)

    def _bytes_fetched(self) -> int:
        from huggingface_hub.constants import HF_HUB_CACHE  # Gradio brings it

        folder = Path(HF_HUB_CACHE, f"models--{self._repository.replace('/', '--')}")
        with suppress(OSError):  # a finished file is renamed
            return sum(file.lstat().st_size for file in folder.rglob("*"))
        return self._fetched
