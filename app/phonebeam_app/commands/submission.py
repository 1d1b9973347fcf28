"""The files that the brain-to-text benchmarks take: a row for every trial, in order, even for one that failed."""

import csv
import sys

from phonebeam import Normaliser

SUBMISSION_FORMATS = ("csv", "lines")


class Submission:
    def __init__(self, output_format: str, normaliser: Normaliser) -> None:
        self._normaliser = normaliser
        self._rows = 0
        self._table = None
        if output_format == "csv":
            self._table = csv.writer(sys.stdout, lineterminator="\n")
            self._table.writerow(["id", "text"])

    def add(self, text: str) -> None:
        """The benchmarks score bare words, so a hotword loses its capitals and signs."""
        words = " ".join(self._normaliser(text))
        if self._table:
            self._table.writerow([self._rows, words])
        else:
            print(words)
        sys.stdout.flush()
        self._rows += 1
