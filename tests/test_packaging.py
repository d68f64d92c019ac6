import subprocess
import sys
import zipfile

from support import REPOSITORY

USE_THE_WHEEL = """
import sys
sys.path[:0] = sys.argv[1:]
import datasets
from graphprompt_bench import benchmark
from graphprompt_bench.benchmark.suites.schema import Suite
print(datasets.OWNER, benchmark.__file__.startswith(sys.argv[1]))
print(benchmark.create_backbone("gin").weights.name, Suite.load("table2").published_rows()[0]["BBBP"])
for backbone in ("gin", "vig_ti"):
    print(*benchmark.run("gpf", backbone, epochs=1, weights=None if backbone == "gin" else "random").status)
"""


def test_the_wheel_is_whole_and_leaves_hugging_faces_datasets_alone(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    site = tmp_path / "site"
    (site / "datasets").mkdir(parents=True)
    (site / "datasets" / "__init__.py").write_text("OWNER = 'huggingface'")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert all(name.startswith("graphprompt_bench") for name in wheel.namelist())
        assert "graphprompt_bench/benchmark/py.typed" in wheel.namelist()
        wheel.extractall(site)
    done = subprocess.run(
        [sys.executable, "-c", USE_THE_WHEEL, site], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["huggingface", "True", "zinc_descriptors", "66.56", "ok", "ok"], (
        done.stderr
    )
