"""Amazon, Coauthor CS, Wiki-CS and ogbn-arxiv, on small files in their published layouts."""

import gzip
import io
import json
import zipfile

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from torch_geometric.datasets import Amazon, Coauthor, WikiCS
from torch_geometric.utils import remove_self_loops

from graphprompt_bench.benchmark.core.download import Remote
from graphprompt_bench.datasets.graphs import networks
from support.server import serve

NODES = 40
CLASSES = np.arange(NODES) % 3
FEATURES = np.random.default_rng(0).integers(3, size=(NODES, 5)).astype(np.float32)
LINKS = [[node // 2, (node + 3) % NODES] for node in range(NODES)]  # one way, and node 0 to itself
PAIRS = np.array([(node, other) for node, linked in enumerate(LINKS) for other in linked])


def shchur_file():
    arrays = {"labels": CLASSES, "class_names": ["x", "y", "z"], "metadata": np.array({"made": "up"})}
    adjacency = csr_matrix((np.full(len(PAIRS), 2.0), PAIRS.T), (NODES, NODES))
    for name, matrix in {"adj": adjacency, "attr": csr_matrix(FEATURES)}.items():
        arrays |= {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()


def wiki_cs_file():
    data = {"features": FEATURES.tolist(), "labels": CLASSES.tolist(), "links": LINKS}
    data["test_mask"] = [node >= 30 for node in range(NODES)]
    for role, name in enumerate(["train_masks", "val_masks", "stopping_masks"]):
        data[name] = [
            [node < 30 and (node + split) // 2 % 3 == role for node in range(NODES)] for split in range(20)
        ]
    return json.dumps(data).encode()


def arxiv_files():
    tables = {
        "raw/edge": PAIRS,
        "raw/node-feat": FEATURES,
        "raw/node-label": CLASSES,
        "raw/node_year": 2000 + CLASSES,
        "raw/num-node-list": [NODES],
        "raw/num-edge-list": [len(PAIRS)],
        "split/time/train": range(20),
        "split/time/valid": range(20, 30),
        "split/time/test": range(30, NODES),
    }
    files = {"RELEASE_v1.txt": b"This is the first release."}
    for name, rows in tables.items():
        np.savetxt(text := io.BytesIO(), list(rows), "%g", ",")
        files[f"{name}.csv.gz"] = gzip.compress(text.getvalue())
    return files


def arxiv_zip():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in arxiv_files().items():
            archive.writestr(f"arxiv/{name}", member)
    return content.getvalue()


def published_file(name):
    return {"wiki_cs": wiki_cs_file, "ogbn_arxiv": arxiv_zip}.get(name, shchur_file)()


@pytest.mark.parametrize(
    ("name", "with_pyg"),
    [
        ("amazon_photo", lambda root: Amazon(root, "photo")),
        ("amazon_computers", lambda root: Amazon(root, "computers")),
        ("coauthor_cs", lambda root: Coauthor(root, "cs")),
        ("wiki_cs", lambda root: WikiCS(root / "WikiCS", is_undirected=True)),
    ],
)
def test_a_set_is_what_pyg_makes_of_it(name, with_pyg, save, load, tmp_path):
    save(f"{networks.PYG_FOLDERS[name]}/raw", {networks.REMOTES[name].filename: published_file(name)})
    dataset, data = load(name), with_pyg(tmp_path)[0]
    assert torch.equal(dataset.inputs.whole.x, data.x)
    assert torch.equal(dataset.inputs.whole.edge_index, remove_self_loops(data.edge_index)[0])
    assert dataset.inputs.edge_weight is None
    assert dataset.labels.tolist() == data.y.tolist()


def test_split_seed_picks_one_of_wiki_css_splits(save, load):
    save("wiki_cs", {"data.json": wiki_cs_file()})
    given = json.loads(wiki_cs_file())
    for seed, number in (0, 0), (23, 3):
        split = load("Wiki-CS", split_seed=seed).split
        masks = given["train_masks"][number], given["val_masks"][number], given["test_mask"]
        np.testing.assert_equal([split.train, split.val, split.test], list(map(np.flatnonzero, masks)))
        assert split.rule == f"wiki-cs {number}"


def test_arxiv_has_ogbs_split_whether_zipped_or_unpacked(save, load, tmp_path):
    save("zipped/ogbn_arxiv", {"arxiv.zip": arxiv_zip()})
    save("ogbn_arxiv", arxiv_files())
    dataset = load("ogbn-arxiv")
    assert dataset.digest == load("ogbn-arxiv", tmp_path / "zipped").digest
    assert dataset.labels.tolist() == CLASSES.tolist()
    assert dataset.split.val.tolist() == list(range(20, 30))
    assert [dataset.split.rule, load("ogbn-arxiv", split="random").split.rule] == ["time", "random"]


@pytest.mark.parametrize("name", networks.REMOTES)
def test_a_download_happens_once_and_another_size_is_pointed_out(name, load, monkeypatch, online):
    filename = networks.REMOTES[name].filename
    with serve({filename: published_file(name)}) as (url, requested):
        monkeypatch.setitem(networks.REMOTES, name, Remote(f"{url}/{filename}"))
        load(name)
        (caveat,) = load(name).caveats
    assert requested == [filename]
    assert f"This copy of {name} has 40 samples" in caveat


@pytest.mark.parametrize("name", ["amazon_photo", "wiki_cs"])
def test_a_download_of_another_edition_is_not_kept(name, refusal, monkeypatch, online):
    published = networks.REMOTES[name]
    with serve({published.filename: published_file(name)}) as (url, _):
        monkeypatch.setitem(networks.REMOTES, name, Remote(f"{url}/{published.filename}", published.checksum))
        assert "hash differs" in refusal(name)


@pytest.mark.parametrize("name", networks.REMOTES)
def test_offline_a_missing_set_names_its_address(name, refusal):
    assert networks.REMOTES[name].url in refusal(name)


@pytest.mark.parametrize(
    ("name", "content"),
    [("wiki_cs", wiki_cs_file()[:-9]), ("coauthor_cs", shchur_file()[:-9]), ("ogbn_arxiv", shchur_file())],
    ids=["cut JSON", "cut arrays", "another zip"],
)
def test_a_damaged_file_is_named(name, content, save, refusal):
    filename = networks.REMOTES[name].filename
    save(name, {filename: content})
    assert filename in refusal(name)


def arxiv_with(name, change):
    files = arxiv_files()
    name = f"raw/{name}.csv.gz"
    return files | {name: gzip.compress(change(gzip.decompress(files[name])))}


def test_a_comma_at_the_end_of_each_label_leaves_them_classes(save, load):
    save("ogbn_arxiv", arxiv_with("node-label", lambda text: text.replace(b"\n", b",\n")))
    assert load("ogbn_arxiv").labels.tolist() == CLASSES.tolist()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("node-label", lambda text: b"inf" + text[1:], "a label is infinite"),
        ("edge", lambda text: text.replace(b"\n", b",1\n"), "must have two columns, and has 3"),
        ("edge", lambda text: text.partition(b"\n")[2], "has 79 rows, and num-edge-list counts 80"),
    ],
)
def test_an_ogb_table_that_would_be_misread_is_refused(name, change, message, save, refusal):
    save("ogbn_arxiv", arxiv_with(name, change))
    assert message in refusal("ogbn_arxiv")


@pytest.mark.parametrize("change", [{"labels": CLASSES[1:].tolist()}, {"links": [[1.5]] * NODES}])
def test_wiki_cs_with_a_missing_label_or_a_fractional_link_is_refused(change, save, refusal):
    save("wiki_cs", {"data.json": json.dumps(json.loads(wiki_cs_file()) | change).encode()})
    assert "needs a label, and its links must be whole numbers" in refusal("wiki_cs")
