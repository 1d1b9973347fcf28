import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def run_example(name, *arguments):
    return subprocess.check_output([sys.executable, ROOT / "examples" / name, *arguments], text=True)


def test_the_fake_logits_demo_decodes_both_ways():
    output = run_example("fake_logits_demo.py", "--text", "See you tomorrow!", "--noise-std", "1")
    assert "Offline: see you tomorrow\n" in output and "Online: see you tomorrow\n" in output


def test_every_example_is_run_here():
    """The ONNX one needs an export and the service a client, so they have tests of their own."""
    run = re.findall(r'run_example\("(\w+\.py)', Path(__file__).read_text())
    assert {*run, "onnx_encoder_outputs.py", "websocket_service.py"} == {
        path.name for path in (ROOT / "examples").glob("*.py")
    }


def test_the_hotwords_demo_rescues_its_names():
    before, *_, after = run_example("hotwords_demo.py").splitlines()
    assert "xiomara" not in before.lower()
    assert after == "With: please ask Xiomara to bring my baclofen"


def test_the_context_demo_flips_a_homophone():
    assert re.findall(r"-> (W.*)", run_example("llm_context_demo.py")) == [
        "Where is the flour?",
        "Where is the flower?",
    ]


def test_the_audio_demo_shows_partial_and_final_text():
    output = run_example("audio_stream_demo.py")
    assert re.findall(r" s: (.*)", output) == ["i would like a glass of water", "could you open the window a little"]
    assert "  ... i would" in output


def test_the_transducer_demo_gains_from_its_lm():
    greedy, *fused = map(float, re.findall(r"WER +([\d.]+)%", run_example("transducer_demo.py")))
    assert len(fused) == 3 and max(fused) < greedy


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server on PATH")
def test_the_rig_demo_plays_a_sentence_through_redis():
    output = run_example("rig_demo.py")
    assert "  ... could you\n" in output and output.endswith("Final: Could you open the window?\n")


def test_the_tutorial_learns_and_recalibrates():
    """Each cell runs as in Jupyter, which shows the value of its last line."""
    cells = json.loads((ROOT / "examples" / "tutorial.ipynb").read_text(encoding="utf-8"))["cells"]
    names = {}
    shown = []
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more only wait for each other beside other tests
    try:
        for cell in cells:
            source = "".join(cell["source"])
            assert not cell.get("outputs")
            assert all((ROOT / path).exists() for path in re.findall(r"\]\(\.\./([^)#]+)", source))
            if cell["cell_type"] == "code":
                statements = ast.parse(source).body
                last = statements.pop() if isinstance(statements[-1], ast.Expr) else ast.Constant(None)
                exec(compile(ast.Module(statements, []), "tutorial", "exec"), names)
                shown.append(eval(ast.unparse(last), names))
    finally:
        torch.set_num_threads(threads)
    html = "".join(value._repr_html_() for value in shown if hasattr(value, "_repr_html_"))
    for heading in ("Phoneme confusions", "Best sentences", "Token probabilities", "Word error rate by day"):
        assert f"<h3>{heading}" in html
    assert names["after_ctc"].wer < 40
    assert sum(names["recalibrated_days"][-2:]).wer < sum(names["frozen_days"][-2:]).wer
