import pytest

from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.own_model import fitting_model, model_files
from saved_models import doubtful_frames, write_saved_model


def test_a_transformers_folder_is_uploaded_one_directory_at_a_time(tmp_path):
    folder = write_saved_model(tmp_path)
    tokens = model_files([str(path) for path in folder.glob("*.*")], hosted=True)
    lm = model_files([str(path) for path in folder.glob("language_model/*")], hosted=True)
    model, notice = fitting_model(lm, tokens, tokens)
    decoder = model.with_engine("numba")
    assert (decoder.decode(doubtful_frames()).text, decoder.options.word_score, notice) == ("go home", 0.25, "")


def test_weights_are_not_taken_without_their_lm(tmp_path):
    with pytest.raises(Problem, match="Upload them together"):
        model_files([str(write_saved_model(tmp_path) / "language_model" / "attrs.json")], hosted=False)
    with pytest.raises(Problem, match="None of those files"):
        model_files([str(tmp_path / "pytorch_model.bin")], hosted=False)
