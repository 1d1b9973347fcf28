"""Uploaded files: each in a folder of its own, checked, read once, and deleted."""

import os
import re
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradio_client.utils import strip_invalid_filename_characters
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from phonebeam.io import read_lines
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.limits import Problem

_PREFIX = "upload_"
_MAX_FILES = 30


def is_upload(scope: Scope) -> bool:
    return scope.get("method") == "POST" and scope["path"].rstrip("/").endswith("/gradio_api/upload")


class SeparateUploads:
    """Gradio stores equal files as one, so reading one visitor's upload would delete another's."""

    def __init__(self, app: ASGIApp, folder: str) -> None:
        self._app = app
        self._folder = folder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if is_upload(scope):
            app = await self._response(Request(scope, receive))
        await app(scope, receive, send)

    async def _response(self, request: Request) -> Response:
        try:
            async with request.form(max_files=_MAX_FILES) as form:
                files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
                if any((file.size or 0) > limits.UPLOAD_MB * 2**20 for file in files):
                    return PlainTextResponse(f"A file can have at most {limits.UPLOAD_MB} MB.", 413)
                return JSONResponse([await run_in_threadpool(self._save, file) for file in files])
        except (HTTPException, ClientDisconnect) as error:
            return PlainTextResponse(str(error), 400)

    def _save(self, file: UploadFile) -> str:
        name = strip_invalid_filename_characters(Path(file.filename or "").name).lstrip(".") or "upload"
        path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=self._folder), name)
        with path.open("wb") as saved:
            shutil.copyfileobj(file.file, saved)
        return str(path)


def checked_upload(path: str) -> Path:
    """A path that a page's script has sent. Gradio checks only those of its own controls."""
    file = Path(path).resolve()
    is_ours = file.parent.parent == Path(os.environ["GRADIO_TEMP_DIR"]) and file.parent.name.startswith(_PREFIX)
    if not is_ours or not file.is_file():
        raise Problem("The server no longer has that file. Choose it again.")
    return file


def dropped(name: str) -> str:
    return f"The server no longer has {name}: it was idle for {limits.IDLE_SECONDS // 60} minutes, or was restarted."


def without_upload_folder(message: str) -> str:
    """The message with uploaded files named as the visitor knows them, and no path of the server's temporary folder."""
    folder = os.environ.get("GRADIO_TEMP_DIR")
    if not folder:
        return message
    return re.sub(rf"{re.escape(folder)}([/\\]\w+)?[/\\]?", "", message)


def delete_unread_uploads() -> None:
    """Delete old uploads that no event has read, and the empty file that Gradio leaves for each upload."""
    for path in Path(os.environ["GRADIO_TEMP_DIR"]).iterdir():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > limits.UNREAD_UPLOAD_SECONDS:
                if path.name.startswith(_PREFIX):
                    shutil.rmtree(path)
                elif path.is_file():
                    path.unlink()


@contextmanager
def uploaded(path: str) -> Iterator[Path]:
    file = Path(path)
    try:
        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError, OSError), zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_MB * 1e6:
                raise Problem(f"{file.name} unpacks to more than {limits.UNPACKED_MB} MB. Use the command line.")
        yield file
    finally:
        file.unlink(missing_ok=True)


def uploaded_text(path: str, limit: int) -> str:
    lines = []
    size = 0
    with uploaded(path) as file:
        for line in read_lines(file, Problem):
            size += len(line)
            if size > limit:
                raise Problem(f"{file.name} is longer than the limit of {limit:,} characters.")
            lines.append(line)
    return "".join(lines)
