import pytest
import soundfile
from hypothesis import settings

from phonebeam import DEFAULT_LLM, ENGINES, Decoder
from phonebeam.audio import Transcriber, sample_clips
from rig_tools import Server
from toy import require

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# They download a model, start a browser or take seconds to load.
SLOW_FIXTURES = {"with_llm", "transcriber", "browser", "english_flashlight"}


def pytest_itemcollected(item):
    uses_flashlight = "each_english" in item.fixturenames and item.callspec.params["engine"] == "flashlight"
    if uses_flashlight or SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")


@pytest.fixture(scope="session")
def english():
    return Decoder.load()


@pytest.fixture(scope="session")
def english_flashlight():
    require("flashlight")
    return Decoder.load(engine="flashlight")


@pytest.fixture(params=ENGINES)
def engine(request):
    if request.param == "flashlight":
        require("flashlight")
    return request.param


@pytest.fixture
def each_english(request, engine):
    return request.getfixturevalue("english" if engine == "numba" else "english_flashlight")


@pytest.fixture(scope="session")
def with_llm():
    return Decoder.load(llm=DEFAULT_LLM)


@pytest.fixture(scope="session")
def transcriber(english):
    return Transcriber.load(english, "light")


@pytest.fixture
def redis_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("redis")).start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def clips():
    """The bundled samples by the end of their names, as 16 kHz arrays."""
    return {path.stem.removeprefix("synthetic_"): soundfile.read(path, dtype="float32")[0] for path in sample_clips()}


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """So that no test reads or deletes what the app keeps for the person who runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHONEBEAM_DATA_DIR", str(tmp_path_factory.mktemp("kept")))
        yield


@pytest.fixture(autouse=True)
def _kenlm_for_hash_binaries(request):
    if "probing" in request.node.name and not request.node.get_closest_marker("install"):
        require("kenlm")


@pytest.fixture(params=["this machine", "Apple silicon"])
def eight_bit_engine(request, monkeypatch):
    """The 8-bit engine that must be found. On Apple silicon torch has only QNNPACK, and does not choose it."""
    import torch

    from phonebeam.neural.rounded_weights import working_engine

    expected = working_engine()
    chosen = torch.backends.quantized.engine
    if request.param == "Apple silicon":
        if "qnnpack" not in torch.backends.quantized.supported_engines:
            pytest.skip("needs QNNPACK")
        expected = "qnnpack"
        monkeypatch.setattr(torch._C, "_get_qengine", lambda: 0)
        monkeypatch.setattr(torch._C, "_supported_qengines", lambda: [2])
    working_engine.cache_clear()
    yield expected
    working_engine.cache_clear()
    if chosen != "none":
        torch.backends.quantized.engine = chosen
