import hashlib
import io
import pickle
import re
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from torch_geometric.datasets import Actor, Planetoid, WebKB, WikipediaNetwork
from torch_geometric.utils import remove_self_loops, to_undirected

from graphprompt_bench.datasets.graphs import geom_gcn, planetoid
from support.server import serve


def planetoid_files(name, test=(523, 520, 521, 522), protocol=2):
    rng = np.random.default_rng(0)
    x, y = rng.random((524, 4), np.float32).round(), np.eye(3, dtype=np.int32)[rng.integers(3, size=524)]
    values = {"graph": defaultdict(list, {node: [node, node // 2, node // 2] for node in range(524)})}
    for prefix, rows in {"": slice(9), "all": slice(520), "t": slice(520, 524)}.items():
        values |= {f"{prefix}x": csr_matrix(x[rows]), f"{prefix}y": y[rows]}
    files = {part: pickle.dumps(value, protocol) for part, value in values.items()}
    files["test.index"] = "".join(f"{node}\n" for node in test).encode()
    return {f"ind.{name}.{part}": content for part, content in files.items()}


def geom_gcn_files(name):
    nodes = "node_id\tfeature\tlabel\n" + "".join(f"{n}\t{n % 2},1,0\t{n % 3}\n" for n in range(10))
    files = {
        f"new_data/{name}/out1_node_feature_label.txt": nodes.encode(),
        f"new_data/{name}/out1_graph_edges.txt": b"node_id\tnode_id\n5\t2\n2\t5\n3\t3\n9\t0\n",
    }
    for number in range(10):
        parts = np.roll([0] * 6 + [1, 1, 2, 2], number)
        np.savez(content := io.BytesIO(), train_mask=parts == 0, val_mask=parts == 1, test_mask=parts == 2)
        files[f"splits/{name}_split_0.6_0.2_{number}.npz"] = content.getvalue()
    return files


def flat(files):
    return {Path(name).name: content for name, content in files.items()}


def assert_same_as_pyg(dataset, data, column=0):
    whole = dataset.inputs.whole
    assert torch.equal(whole.x, data.x)
    assert torch.equal(whole.edge_index, to_undirected(remove_self_loops(data.edge_index)[0]))
    assert dataset.labels.tolist() == data.y.tolist()
    assert dataset.inputs.targets.tolist() == [[node] for node in range(data.num_nodes)]
    assert (dataset.task.level, dataset.task.outputs) == ("node", data.y.max() + 1)
    for part in "train", "val", "test":
        mask = data[f"{part}_mask"].reshape(data.num_nodes, -1)[:, column]
        assert getattr(dataset.split, part).tolist() == np.flatnonzero(mask).tolist()


@pytest.mark.parametrize(
    ("name", "test", "protocol"), [("PubMed", (523, 520, 521, 522), 2), ("CiteSeer", (525, 520, 521, 523), 4)]
)
def test_planetoid_is_what_pyg_makes_of_it(save, load, tmp_path, name, test, protocol):
    save(f"{name}/raw", planetoid_files(name.lower(), test, protocol))
    assert_same_as_pyg(load(name), Planetoid(tmp_path, name)[0])
    assert [load(name).split.rule, load(name, split="random").split.rule] == ["public", "random"]


@pytest.mark.filterwarnings("ignore:dtype")  # PyG unpickles NumPy's old types
@pytest.mark.parametrize("name", ["cora", "citeseer"])
def test_real_planetoid_is_what_pyg_makes_of_it(real_data, save, load, tmp_path, name):
    save(
        f"{name}/raw",
        {path.name: path.read_bytes() for path in (real_data / "planetoid").glob(f"*.{name}.*")},
    )
    assert_same_as_pyg(load(name, real_data), Planetoid(tmp_path, name)[0])


def test_a_pickle_with_code_in_it_is_refused(save, refusal, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    save("planetoid", planetoid_files("cora") | {"ind.cora.graph": pickle.dumps(Touch())})
    message = refusal("cora")
    assert "ind.cora.graph" in message and "only arrays are loaded" in message
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"<html>", pickle.dumps("text"), pickle.dumps(np.array([{}]), 2)])
def test_a_damaged_planetoid_file_is_refused(save, refusal, content):
    save("planetoid", planetoid_files("cora") | {"ind.cora.allx": content})
    assert re.search(r"Could not read|allx cannot be used", refusal("cora"))


def test_geom_gcn_is_what_pyg_makes_of_it(save, load, tmp_path):
    save("texas/raw", flat(geom_gcn_files("texas")))
    save("squirrel/geom_gcn/raw", flat(geom_gcn_files("squirrel")))
    assert_same_as_pyg(load("texas"), WebKB(tmp_path, "texas")[0])
    assert_same_as_pyg(load("squirrel", split_seed=13), WikipediaNetwork(tmp_path, "squirrel")[0], 3)
    assert load("texas", split_seed=13).split.rule == "geom-gcn 3"


def test_real_geom_gcn_is_what_pyg_makes_of_it(real_data, save, load, tmp_path):
    with zipfile.ZipFile(real_data / "geom-gcn.zip") as archive:
        for folder, stem in {"wisconsin": "wisconsin", "actor": "film"}.items():
            files = {name: archive.read(name) for name in archive.namelist() if stem in name and "." in name}
            save(f"{folder}/raw", flat(files))
    assert_same_as_pyg(load("wisconsin", real_data, split_seed=7), WebKB(tmp_path, "wisconsin")[0], 7)
    assert_same_as_pyg(load("actor", real_data, split_seed=7), Actor(tmp_path / "actor")[0], 7)


def test_actor_is_downloaded_and_is_what_pyg_makes_of_it(save, load, monkeypatch, tmp_path, online):
    lines = "".join(f"{node}\t{node % 4},7\t{node % 3}\n" for node in reversed(range(10)))
    nodes = f"node_id\tfeature(feature_amount:7)\tlabel\n{lines}".encode()
    files = flat(geom_gcn_files("film")) | {"out1_node_feature_label.txt": nodes}
    monkeypatch.setitem(
        geom_gcn.GIT_BLOBS, "actor", (git_blob(nodes), git_blob(files["out1_graph_edges.txt"]))
    )
    with serve(files) as (url, _):
        monkeypatch.setitem(geom_gcn.BASE_URLS, "actor", url)
        dataset = load("actor")
    save("pyg/raw", files)
    assert_same_as_pyg(dataset, Actor(tmp_path / "pyg")[0])


def actor_files(nodes=range(10), end="\n"):
    lines = ["node_id\tfeature\tlabel", *(f"{node}\t{node % 4},7\t{node % 3}" for node in nodes), " "]
    files = flat(geom_gcn_files("film"))
    return files | {
        geom_gcn.NODES_FILE: end.join(lines).encode(),
        geom_gcn.EDGES_FILE: f"a\tb{end}0\t9".encode(),
    }


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_actor_may_have_other_line_ends_and_a_blank_line(end, save, load):
    save("actor/raw", actor_files(end=end))
    dataset = load("actor")
    assert dataset.labels.tolist() == [node % 3 for node in range(10)]
    assert dataset.inputs.edges.tolist() == [[0, 9], [9, 0]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (actor_files(range(1, 11)), "label.txt must list each node once"),
        (actor_files() | {geom_gcn.NODES_FILE: b"heading\n0\t1"}, "label.txt must have a node, its words"),
        (
            actor_files() | {geom_gcn.EDGES_FILE: b"heading\n0,1"},
            "edges.txt must have a heading, and then two",
        ),
    ],
)
def test_actors_faulty_file_is_named(files, message, save, refusal):
    save("actor/raw", files)
    assert message in refusal("actor")


@pytest.mark.parametrize(("place", "top"), [("geom-gcn", ""), ("geom-gcn.zip", "geom-gcn/")])
def test_where_geom_gcn_may_lie(save, load, tmp_path, place, top):
    save(place, {top + name: content for name, content in geom_gcn_files("cornell").items()})
    assert load("cornell").inputs.edges.tolist() == [[0, 9], [2, 5], [5, 2], [9, 0]]
    assert [path.name for path in tmp_path.iterdir()] == [place]


def git_blob(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def test_downloads_happen_once(load, monkeypatch, tmp_path, online):
    files = planetoid_files("cora") | flat(geom_gcn_files("texas"))
    blobs = {name: git_blob(content) for name, content in files.items()}
    monkeypatch.setattr(planetoid, "GIT_BLOBS", blobs)
    texas = blobs["out1_node_feature_label.txt"], blobs["out1_graph_edges.txt"]
    monkeypatch.setitem(geom_gcn.GIT_BLOBS, "texas", texas)
    with serve(files) as (url, requested):
        monkeypatch.setattr(planetoid, "BASE_URL", url)
        monkeypatch.setitem(geom_gcn.BASE_URLS, "texas", url)
        assert [len(load(name).inputs) for name in ["cora", "texas"] * 2] == [524, 10] * 2
    assert len(requested) == len(set(requested)) == 10
    assert sorted(path.name for path in tmp_path.iterdir()) == ["geom-gcn", "planetoid"]


def test_a_download_of_another_edition_is_not_kept(refusal, monkeypatch, tmp_path, online):
    with serve(flat(geom_gcn_files("cornell"))) as (url, _):
        monkeypatch.setitem(geom_gcn.BASE_URLS, "cornell", url)
        assert "hash differs" in refusal("cornell")
    assert not list(tmp_path.rglob("*.txt"))


@pytest.mark.parametrize("name", [*planetoid.NAMED, *geom_gcn.BASE_URLS])
def test_a_missing_set_names_an_address_with_a_commit(refusal, name):
    assert re.search(r"https://\S+/[0-9a-f]{40}/", refusal(name))


def test_a_copy_of_another_size_says_so(save, load):
    save("planetoid", planetoid_files("cora"))
    [caveat] = load("cora").caveats
    assert re.search("has 524 samples.*published set has 2,708", caveat)


def test_the_old_cornell_says_so(save, load):
    classes = np.repeat(range(5), geom_gcn.TEXAS_CLASS_SIZES)
    nodes = ["node_id\tfeature\tlabel", *(f"{node}\t1,0\t{label}" for node, label in enumerate(classes))]
    parts = np.arange(len(classes)) % 3
    np.savez(masks := io.BytesIO(), train_mask=parts == 0, val_mask=parts == 1, test_mask=parts == 2)
    changed = {"out1_node_feature_label.txt": nodes, "cornell_split_0.6_0.2_0.npz": masks.getvalue()}
    save("cornell/raw", flat(geom_gcn_files("cornell")) | changed)
    assert load("cornell").caveats == (geom_gcn.OLD_CORNELL,)


@pytest.mark.parametrize("name", ["cora", "citeseer", "cornell", "texas", "actor", "mutag", "enzymes"])
def test_real_sets_have_their_published_sizes(real_data, load, name):
    assert load(name, real_data).caveats == ()


@pytest.mark.parametrize("option", [{"split": "scaffold"}, {"label_columns": "y"}, {"task": "regression"}])
def test_an_option_that_a_named_set_cannot_follow_is_refused(save, refusal, option):
    save("planetoid", planetoid_files("cora"))
    assert next(iter(option)) in refusal("cora", **option)
