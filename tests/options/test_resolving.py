import pickle
from dataclasses import asdict

from phonebeam import Decoder, Options
from phonebeam.options.resolving import OptionChoices, resolve_options


def changed(values):
    return {name: (value, source) for name, value, source in values if source != "default"}


def test_the_defaults_have_no_other_source(english):
    assert changed(english.option_values) == {}
    assert {name: value for name, value, _ in english.option_values} == asdict(Options())


def test_each_value_names_what_decided_it():
    choices = OptionChoices({"acoustic_scale": 1.0, "unk_score": -5, "beam_threshold": 20}, "brain-to-text")
    resolved = resolve_options(Options, choices, lambda _: {"guess_score": -4.0, "beam_size": 5}, has_llm=True)
    assert changed(resolved.values) == {
        "lm_weight": (resolved.options.lm_weight, "given"),
        "unk_score": (-5, "given"),
        "beam_threshold": (20, "given"),
        "closed_vocabulary": (True, "unk_score"),
        "guess_score": (-4, "model"),
        "beam_size": (1000, "preset brain-to-text"),
        "token_beam_size": (41, "preset brain-to-text"),
    }
    assert changed(resolve_options(Options, OptionChoices({}), has_llm=True).values)["beam_size"] == (800, "LLM")


def test_phoneme_strings_widen_only_the_beam_that_was_not_given(english):
    values = changed(english.with_options(beam_size=20, temperature=2).for_phonemes.option_values)
    assert values["beam_size"] == (20, "given")
    assert values["beam_threshold"] == (38, "phoneme strings")
    assert values["temperature"] == (1, "phoneme strings")


def test_a_models_values_survive_a_copy():
    decoder = Decoder.load(tokens=["<blk>", "|", *"abc"])
    assert changed(pickle.loads(pickle.dumps(decoder)).option_values)["beam_threshold"] == (14, "model")


def test_greedy_keeps_its_plain_scores_when_adapt_is_given():
    options = resolve_options(Options, OptionChoices({"greedy": True, "adapt": True})).options
    assert (options.blank_penalty, options.adapts_blank, options.adapts_sil_score) == (1, False, False)
