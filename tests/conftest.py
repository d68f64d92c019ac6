import os
from pathlib import Path

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is first imported


@pytest.fixture(autouse=True, scope="session")
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHPROMPT_OFFLINE", "1")
        patch.setenv("GRAPHPROMPT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets and released checkpoints, which the repository does not hold."""
    folder = os.environ.get("GRAPHPROMPT_TEST_DATA")
    if not folder:
        pytest.skip("GRAPHPROMPT_TEST_DATA is not set")
    return Path(folder)
