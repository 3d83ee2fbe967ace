"""Tables, pages, the command, ONNX files, threads and Ctrl-C."""

import html
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import ulpine
from faults import with_fault
from processes import run_python
from torch import nn

ROOT = Path(__file__).parents[2]


def test_a_failed_assertion_is_a_few_lines_that_say_where():
    model, x = nn.Sequential(*(nn.Linear(16, 16) for _ in range(30))), torch.randn(8, 16)
    with pytest.raises(AssertionError) as failure:
        ulpine.assert_rounding(with_fault(model, "17", False), model, x, backward=True)
    lines = str(failure.value).splitlines()
    assert len(lines) <= 7 and lines[1].startswith("First wrong: the forward pass of `17`")
    table = str(ulpine.judge(with_fault(model, "17", False), model, x, backward=True))
    assert "| named/17.output" in table and len(table.splitlines()) < 50


def test_names_stay_text_in_tables_and_pages():
    model, x = nn.Sequential(), torch.randn(4, 4)
    model.add_module("<script>\x1b[31m", nn.Linear(4, 4))
    for result in (
        ulpine.judge(model, model, x, backward=True),
        ulpine.bound(model, x, backward=True),
    ):
        assert "\x1b" not in repr(result) and "| grad/<script>" in repr(result)
        page = html.unescape(
            re.fullmatch(
                r'<iframe sandbox [^<>]*srcdoc="([^"<]*)"></iframe>', result._repr_html_()
            )[1]
        )
        assert page == result.to_html() and "<script>" not in page and "&lt;script&gt;" in page


def test_a_report_blames_a_line_and_saves_a_run_folder(tmp_path):
    def variance(x):
        return x.square().mean(-1) - x.mean(-1).square()

    report = ulpine.bound(variance, torch.randn(8, 64) / 100 + 100)
    line = f"test_interface.py:{variance.__code__.co_firstlineno + 1}"
    assert (
        line in report.blame() and "cancellation" in report.findings() and line in report.findings()
    )
    report.save(tmp_path)
    assert json.loads((tmp_path / "report.json").read_text()) == report.to_json()
    assert (tmp_path / "report.html").read_text() == report.to_html()
    with pytest.raises(KeyError, match="output/0"):
        report["output/y"]


def test_other_arithmetics_and_kinds_of_bound():
    model, x = nn.Linear(64, 8), torch.randn(8, 64)
    choices = [{}, {"bound": "running"}, {"scalar": "tf32"}, {"profile": "bf16"}]
    errors = [ulpine.bound(model, x, **own)["output/0"].error for own in choices]
    assert errors == sorted(set(errors))
    estimate = ulpine.bound(model, x, bound="estimate")
    assert estimate["output/0"].error == pytest.approx(errors[0], rel=0.01)
    assert estimate["output/0"].status == "estimate" and estimate["output/0"].rms_error < errors[0]
    with pytest.raises(AssertionError, match="an estimate cannot show"):
        estimate.check(output=1.0)


@pytest.fixture
def onnx_folder(tmp_path):
    text = """<ir_version: 10, opset_import: ["": 20]>
        layer (float[N, 2] x) => (float[N, 2] y) <float[2, 2] w = {0.1, 0.2, 0.3, 0.4}>
        { z = MatMul(x, w) y = Tanh(z) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_normal((50, 2), np.float32))
    return tmp_path


def test_an_onnx_file_needs_no_pytorch_and_gives_the_commands_bounds(onnx_folder):
    script = """
        import json, subprocess, sys
        sys.modules["torch"] = None
        import numpy as np, pytest, ulpine

        x, w = np.load("x.npy"), np.float32([[0.1, 0.2], [0.3, 0.4]])
        ulpine.assert_rounding(lambda x: np.tanh(x @ w), "model.onnx", x)
        assert ulpine.judge(np.tanh(x @ w.T), "model.onnx", x=x).verdict == "impossible"

        y = np.tanh(x @ w)
        results = {"output/y": y, "grad/w": x.T @ (x * (1 - y * y))}
        ulpine.assert_rounding(results, "model.onnx", {"x": x}, backward=True, cotangent=x)
        assert set(ulpine.bound("model.onnx", x, backward=True)) == {"output/y", "grad/w", "grad/input/x"}

        command = [sys.executable, "-m", "ulpine", "bound", "model.onnx", "--input", "x.npy", "--json"]
        (tensor,) = json.loads(subprocess.check_output(command))["tensors"]
        assert tensor["error_upper"] == ulpine.bound("model.onnx", x)["output/0"].error
        assert subprocess.run([*command, "--budget", "1e-12"], capture_output=True).returncode == 1

        for arguments, cause in [((np.tanh, x), "needs PyTorch"), (("x.npy", x), "not ONNX"), (("model.onnx", x[:, :1]), "shape")]:
            with pytest.raises(ulpine.Error, match=cause):
                ulpine.bound(*arguments)
    """
    run_python(script, onnx_folder)


def test_other_threads_run_meanwhile_and_may_ask_too():
    model, x, ticks = nn.Linear(256, 256), torch.randn(64, 256), []
    question = lambda: ticks.append(ulpine.judge(model, model, x).passes)
    threads = [threading.Thread(target=question) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ticks == [True] * 4


def test_threads_that_overlap_leave_the_compiler_on_and_the_random_state_alone():
    def ask(start, length):
        def slow(x):
            time.sleep(length)
            return x * torch.rand(3)

        time.sleep(start)
        ulpine.bound(slow, torch.ones(3))

    state = torch.get_rng_state()
    with ThreadPoolExecutor(2) as executor:
        # Left to themselves, the second would begin during the first, and end after it.
        list(executor.map(ask, [0, 0.1], [0.2, 0.3]))
    assert torch.equal(torch.get_rng_state(), state)
    doubling = torch.compile(lambda x: x + 1, backend=lambda graph, _: lambda x: [2 * graph(x)[0]])
    assert doubling(torch.ones(1)) == 4


LONG_WORK = """
    import os, signal, sys, threading, torch, ulpine

    class Terminal:
        \"\"\"Presses Ctrl-C when it sees progress, which Python can draw only while the GIL is free.\"\"\"
        isatty, flush, is_pressed = lambda _: True, lambda _: None, False

        def write(self, text):
            if "Judging" in text and not self.is_pressed:
                self.is_pressed = True
                os.kill(os.getpid(), signal.SIGINT)

    model = torch.nn.Sequential(*[torch.nn.Linear(512, 512), torch.nn.GELU()] * 100)
    sys.stderr = Terminal()
    try:
        ulpine.judge(model, model, torch.randn(512, 512), by_module={by_module})
    except KeyboardInterrupt:
        workers = [own for own in threading.enumerate() if "ThreadPool" in own.name]
        for worker in workers:
            worker.join(20)
        print("stopped", not any(own.is_alive() for own in workers))
    sys.stderr = sys.__stderr__
"""


@pytest.mark.parametrize("by_module", [False, True])
def test_long_work_shows_progress_and_stops_at_ctrl_c(by_module, tmp_path):
    assert run_python(LONG_WORK.format(by_module=by_module), tmp_path).stdout == "stopped True\n"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_code_runs(page, onnx_folder):
    blocks = re.findall(
        r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )
    (onnx_folder / "manual.py").write_text("\n".join(blocks))
    script = """
        import runpy
        names = runpy.run_path("manual.py", run_name="__main__")
        print(len([test() for name, test in names.items() if name.startswith("test_")]))
    """
    assert int(run_python(script, onnx_folder).stdout.split()[-1]) > 0
