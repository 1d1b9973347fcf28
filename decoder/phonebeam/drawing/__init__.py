"""Words, frames and figures as HTML, for the app, the reports and notebooks. Any text that is given stays text."""

from phonebeam.drawing.heat import Heat, heat_map
from phonebeam.drawing.markup import chance_note, note, score_columns, table, warning, word_card
from phonebeam.drawing.style import STYLE

__all__ = ["STYLE", "Heat", "chance_note", "heat_map", "note", "score_columns", "table", "warning", "word_card"]
