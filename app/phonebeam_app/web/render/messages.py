"""The library's messages in the words of the page, which has no arguments and shows no path of the server."""

import os
import re

_REWORDINGS = (
    (r"State the order, [^.]*`columns`\.", "Choose the order under “Column order”."),
    (r", or give its name as blank_token", ""),
    (r" (Choose one|Name another file) with the \w+ option\.", " Use “Upload a model” to pick the files."),
    (r" Give a (batch to decode_batch|single frame as frame\[None\])\.", ""),
    (r"Call finish at a pause, or split", "Split"),
)


def for_the_page(message: str) -> str:
    if folder := os.environ.get("GRADIO_TEMP_DIR"):
        message = re.sub(rf"{re.escape(folder)}[/\\]\w+[/\\]?", "", message)
    for pattern, instead in _REWORDINGS:
        message = re.sub(pattern, instead, message)
    return message
