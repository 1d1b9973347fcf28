"""Measuring a decoder, and adapting it to a person. Finetuning, which loads torch, is in `training.finetuning`."""

from phonebeam.options.finetuning import FinetuneOptions, Source
from phonebeam.text.readings import closest_reading
from phonebeam.training.confusion_fitting import fit_confusions
from phonebeam.training.error_rates import Edit, align, word_error_rate
from phonebeam.training.evaluation import Evaluation, evaluate, scorable
from phonebeam.training.fusion_tuning import tune_fusion
from phonebeam.training.labels import make_label
from phonebeam.training.losses import Loss, why_lost
from phonebeam.training.recipe import Corpus, NgramOptions, Recipe, read_recipe
from phonebeam.training.report import to_html, to_table
from phonebeam.training.scores import group_names
from phonebeam.training.sweep_file import Sweep, read_sweep
from phonebeam.training.tuning import TuneOptions, tune
from phonebeam.training.word_lm import train_lm

__all__ = [
    "Corpus",
    "Edit",
    "Evaluation",
    "FinetuneOptions",
    "Loss",
    "NgramOptions",
    "Recipe",
    "Source",
    "Sweep",
    "TuneOptions",
    "align",
    "closest_reading",
    "evaluate",
    "fit_confusions",
    "group_names",
    "make_label",
    "read_recipe",
    "read_sweep",
    "scorable",
    "to_html",
    "to_table",
    "train_lm",
    "tune",
    "tune_fusion",
    "why_lost",
    "word_error_rate",
]
