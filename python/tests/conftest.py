import pytest
import torch


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    # Past its limit of recompilations, `torch.compile` silently runs the eager code.
    torch.compiler.reset()
