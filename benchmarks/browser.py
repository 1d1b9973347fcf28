"""The app in headless Chromium: how soon it answers after launch, and 20 visitors replaying logits at once."""

import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from playwright.async_api import Browser, Page, async_playwright, expect

from common import data_parser, load_logits
from phonebeam import Decoder

VISITORS = 20
TIMEOUT_MS = 300_000


@contextmanager
def running_app() -> Iterator[str]:
    command: list[Any] = [Path(sys.executable).with_name("phonebeam"), "app", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield re.findall(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


async def visit(browser: Browser, address: str) -> Page:
    page = await browser.new_page()
    page.set_default_timeout(TIMEOUT_MS)
    await page.goto(address)
    await expect(page.locator("[data-key]")).to_be_attached()
    return page


async def first_answer(browser: Browser) -> None:
    began = time.perf_counter()
    with running_app() as address:
        page = await visit(browser, address)
        ready = time.perf_counter() - began
        await page.get_by_role("button", name="a hotword rescues").click()
        await expect(page.locator("#example mark")).to_be_visible()
        answered = time.perf_counter() - began
        print(f"The page is ready {ready:.1f} s after launch, and has a result after {answered:.1f} s.")
        await page.close()


async def upload(browser: Browser, address: str, file: Path) -> Page:
    page = await visit(browser, address)
    await page.get_by_role("tab", name="Upload").click()
    async with page.expect_file_chooser() as chooser:
        await page.get_by_role("button", name="Upload logits").click()
    await (await chooser.value).set_files(file)
    await expect(page.locator("#upload-table")).to_contain_text("Replay")
    return page


async def replay(page: Page) -> tuple[str, float, float]:
    began = time.perf_counter()
    await page.get_by_role("button", name="Replay").dispatch_event("click")
    return await page.locator("#upload-text .pb-final").inner_text(), began, time.perf_counter()


async def main() -> None:
    args = data_parser(__doc__).parse_args()
    logits = load_logits(args.data, args.split, "hard").logits[:VISITORS]
    decoder = Decoder.load()
    expect.set_options(timeout=TIMEOUT_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(2):
            await first_answer(browser)
        with running_app() as address, tempfile.TemporaryDirectory() as scratch:
            pages = []
            for number, frames in enumerate(logits):
                np.save(Path(scratch, f"{number}.npy"), frames)
                pages.append(await upload(browser, address, Path(scratch, f"{number}.npy")))
            texts, starts, ends = zip(*await asyncio.gather(*map(replay, pages)), strict=True)
    right = sum(text == decoder.decode(frames).display for text, frames in zip(texts, logits, strict=True))
    print(f"{right} of {len(pages)} visitors got the library's text for their own logits.")
    overlap = min(ends) - max(starts)
    total = max(ends) - min(starts)
    print(f"All replays ran together for {overlap:.1f} s; the last ended after {total:.1f} s.")


if __name__ == "__main__":
    asyncio.run(main())
