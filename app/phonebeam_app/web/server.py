"""Serving the page, safely by default."""

import gc
import logging
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phonebeam import Decoder
from phonebeam.drawing import STYLE
from phonebeam_app.web.page import build_page
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.uploads import SeparateUploads, delete_unread_uploads, is_upload
from phonebeam_app.web.wiring.studio import Studio, script

_TIDY_SECONDS = 5
_THREADS = 80
_STATIC = Path(__file__).parent / "static"


class _SizeLimit:
    """Gradio reads a request whole, however large it is."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = limits.REQUEST_MB
        if is_upload(scope):
            limit = 3 * limits.UPLOAD_MB
        received = 0

        async def receive_and_count() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit * 1e6:
                raise HTTPException(413)
            return message

        async def send_or_refuse(message: Message) -> None:
            """Gradio would call the refusal invalid JSON."""
            if received <= limit * 1e6:
                await send(message)
            elif message["type"] == "http.response.start":
                await PlainTextResponse(f"A request can have at most {limit} MB.", 413)(scope, receive, send)

        await self._app(scope, receive_and_count, send_or_refuse)


def serve(
    decoder: Decoder,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    open_browser: bool = False,
    hosted: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Serve until interrupted. Anything that other computers can reach counts as `hosted`.

    `settings` are the arguments that the decoder was loaded with, for a config that the page saves.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that uploads are deleted then too
    server = running(decoder, host=host, port=port, open_browser=open_browser, hosted=hosted, settings=settings)
    with server as (address, studio):
        gc.freeze()  # or every full collection would stop all pages for a third of a second
        print(f"Phonebeam is at {address} (Ctrl-C stops it).", flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(_TIDY_SECONDS)
                try:
                    studio.visitors.tidy(time.monotonic())
                    delete_unread_uploads()
                except Exception:  # one visitor's trouble must not stop the server
                    logging.getLogger("phonebeam").exception("A visitor could not be freed.")


@contextmanager
def running(
    decoder: Decoder,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    open_browser: bool = False,
    hosted: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> Iterator[tuple[str, Studio]]:
    hosted = hosted or host != "127.0.0.1" or "SPACE_ID" in os.environ
    middleware = []
    if not hosted:
        # Without this check, a web page could rename its own host to 127.0.0.1 and reach the microphone.
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]))
    with tempfile.TemporaryDirectory(prefix="phonebeam-") as uploads:
        folder = str(Path(uploads).resolve())
        os.environ["GRADIO_TEMP_DIR"] = folder
        middleware += [Middleware(_SizeLimit), Middleware(SeparateUploads, folder=folder)]
        page, studio = build_page(decoder, hosted, settings or {})
        _, address, _ = page.launch(
            server_name=host,
            server_port=port,
            share=False,
            inbrowser=open_browser,
            prevent_thread_lock=True,
            quiet=True,
            max_threads=_THREADS,
            max_file_size=f"{limits.UPLOAD_MB}mb",
            app_kwargs={"middleware": middleware},
            run_history=False,
            enable_monitoring=False,
            footer_links=[],
            ssr_mode=False,
            pwa=False,
            mcp_server=False,
            # System fonts, so that the page asks no other server for anything.
            theme=gr.themes.Default(
                primary_hue="indigo", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
            ).set(
                body_text_color_subdued="*neutral_600",
                block_info_text_color="*neutral_600",
                button_primary_background_fill="*primary_600",
            ),
            css=STYLE + script(*sorted(path.name for path in _STATIC.glob("*.css") if path.name != "talk.css")),
            head=f"<style>{script('talk.css')}</style>",  # in `css`, a media rule would not reach the dialog
        )
        try:
            yield address, studio
        finally:
            page.close(verbose=False)
            studio.visitors.tidy(math.inf)  # a sentence under way is ended, and so kept
