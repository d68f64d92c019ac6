"""What `pretrain` gets from images whose labels cannot be read. Images 30 to 41 are the ones held out."""

import numpy as np
import pytest

from graphprompt_bench.benchmark import BenchmarkError
from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.datasets.images.folders import load_folder, load_without_labels

TRAIN, ALL = range(30), range(42)


def table(header, row, numbers=ALL):
    values = [
        {"n": n, "colour": "abc"[n % 3], "shape": "xy"[n % 2], "split": "train" if n in TRAIN else "test"}
        for n in numbers
    ]
    return "\n".join([header, *(row.format(**own) for own in values)]).encode()


def in_split_folders(n):
    return f"{'train' if n in TRAIN else 'test'}/{n}.png"


AMBIGUOUS = table("file,colour,shape", "{n}.png,{colour},{shape}")
MARKED = table("file,colour,shape,split", "{n}.png,{colour},{shape},{split}")


@pytest.fixture
def saved(write, noise, tmp_path):
    def save(tables, name_of="{}.png".format):
        write(tmp_path / "pictures", {name_of(n): noise(n) for n in ALL} | tables)
        return tmp_path / "pictures"

    return save


def trained_on(path, **options):
    dataset = load_without_labels(path, DataOptions(**options))
    return sorted(int(dataset.ids[sample].split("/")[-1][:-4]) for sample in dataset.split.train)


@pytest.mark.parametrize(
    "tables",
    [
        {"labels.csv": MARKED},
        {"images.csv": table("file,split", "{n}.png,{split}")},
        {"labels.csv": AMBIGUOUS, "test.txt": table("", "{n}.png", range(30, 42))},
    ],
    ids=["ambiguous labels", "no labels", "a list"],
)
def test_rows_that_are_marked_test_are_left_out(saved, tables):
    assert trained_on(saved(tables)) == [*TRAIN]


@pytest.mark.parametrize("tables", [{}, {"labels.csv": AMBIGUOUS}], ids=["no labels", "ambiguous labels"])
def test_a_test_folder_is_left_out(saved, tables):
    assert trained_on(saved(tables, in_split_folders)) == [*TRAIN]


def test_a_test_array_is_left_out(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (42, 8, 8), np.uint8)
    np.savez(tmp_path / "pictures.npz", x_train=pixels[:30], x_test=pixels[30:])
    dataset = load_without_labels(tmp_path / "pictures.npz", DataOptions())
    np.testing.assert_array_equal(dataset.inputs.pixels[dataset.split.train], pixels[:30])


@pytest.mark.parametrize("name_of", ["{}.png".format, "{0}/{0}.png".format], ids=["flat", "a folder each"])
def test_images_that_no_run_could_be_tested_on_are_all_used(saved, name_of):
    assert trained_on(saved({}, name_of)) == [*ALL]


@pytest.mark.parametrize(("labels", "options"), [(AMBIGUOUS, {}), (MARKED, {"split": "random"})])
def test_ambiguous_labels_are_refused_where_they_would_decide_the_split(saved, labels, options):
    with pytest.raises(BenchmarkError, match="label_columns"):
        trained_on(saved({"labels.csv": labels}), **options)


def test_a_split_that_cannot_be_read_is_refused(saved):
    with pytest.raises(BenchmarkError, match="is not train, val or test"):
        trained_on(saved({"labels.csv": MARKED.replace(b"y,test", b"y,tset")}))


def test_images_have_the_fingerprints_that_a_run_gives_them(saved):
    path = saved({"labels.csv": MARKED})
    labelled = load_folder(path, DataOptions(label_columns="colour"))
    unlabelled = load_without_labels(path, DataOptions())
    np.testing.assert_array_equal(unlabelled.fingerprints, labelled.fingerprints)
