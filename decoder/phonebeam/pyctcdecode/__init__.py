"""The calls of pyctcdecode 0.5, for programs that change only their import."""

from phonebeam.pyctcdecode.alphabet import Alphabet
from phonebeam.pyctcdecode.decoder import BeamSearchDecoderCTC, build_ctcdecoder
from phonebeam.pyctcdecode.language_model import LanguageModel
from phonebeam.pyctcdecode.search import OutputBeam

__all__ = ["Alphabet", "BeamSearchDecoderCTC", "LanguageModel", "OutputBeam", "build_ctcdecoder"]
