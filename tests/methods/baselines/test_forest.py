from pathlib import Path

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import Descriptors
from sklearn.ensemble import RandomForestRegressor

from graphprompt_bench.benchmark import BenchmarkError, predict, run, smiles_to_graphs
from graphprompt_bench.benchmark.core import descriptors
from graphprompt_bench.methods.common.trees import Trees
from support.records import record_of, saved
from support.samples import PARTS, SMILES

FEW = {"trees": 20}


def write(smiles, labels):
    rows = (",".join(map(str, row)) for row in zip(smiles, labels, PARTS, strict=True))
    Path("own.csv").write_text("\n".join(["smiles,y,split", *rows]))
    return "own.csv"


def test_trees_as_arrays_predict_what_scikit_learn_does():
    rng = np.random.default_rng(0)
    # Neighbouring float32 values have no float32 threshold between them.
    features = (1000 + rng.integers(8, size=(200, 3)) * np.spacing(np.float32(1000))).astype(np.float32)
    forest = RandomForestRegressor(10, random_state=0).fit(features[:100], rng.normal(size=100))
    np.testing.assert_allclose(
        Trees.of(forest.estimators_).mean(features)[:, 0], forest.predict(features), atol=1e-6
    )


def test_the_features_are_counts_and_then_descriptors():
    names = descriptors.descriptor_names()
    (row,) = descriptors.molecule_features(["c1ccccc1"], names)
    assert sorted(row[:2048][row[:2048] > 0]) == [6, 6, 6]  # one environment at each radius
    assert row[2048 + names.index("MolLogP")] == pytest.approx(
        Descriptors.MolLogP(Chem.MolFromSmiles("c1ccccc1"))
    )


def test_odd_molecules_have_finite_features():
    odd = ["[H+]", "*C", "[Na+].[Cl-]", "[Pt]", "[He]", "[Og]", "C[Se]C |$a;;$|"]
    assert np.isfinite(descriptors.molecule_features(odd, descriptors.descriptor_names())).all()


def test_a_huge_molecule_has_counts_and_no_descriptors():
    (row,) = descriptors.molecule_features(["C(=O)C(c1ccccc1)N" * 100], descriptors.descriptor_names())
    assert (row[:2048].any(), row[2048:].any()) == (True, False)


def test_it_sees_charges_that_the_graphs_lack_and_reruns_when_they_change():
    labels = np.arange(48) % 2
    (neutral,) = run(
        "forest", dataset=write([f"OC(=O){own}" for own in SMILES[:1] * 48], labels), set=FEW
    ).itertuples()
    acids = [f"{'[O-]' if label else 'O'}C(=O){SMILES[0]}" for label in labels]
    (charged,) = run("forest", dataset=write(acids, labels), set=FEW).itertuples()
    assert record_of(neutral).spec.data.digest == record_of(charged).spec.data.digest
    assert (neutral.test, charged.test) == (50, 100)


def test_smiles_stay_with_their_rows_when_some_are_left_out():
    labels = ["" if row % 7 == 0 else int("N" in smiles) for row, smiles in enumerate(SMILES)]
    (row,) = run("forest", dataset=write(["wrong", *SMILES[1:]], labels), set=FEW).itertuples()
    table = predict(saved(row), ["NCCCc1ccccc1", "wrong", "CCCCc1ccccc1"])
    assert table.y[0] > 0.5 > table.y[2]


def test_graphs_without_smiles_are_refused(molecules):
    (row,) = run("forest", dataset=molecules, set=FEW).itertuples()
    with pytest.raises(BenchmarkError, match="needs the molecules' SMILES"):
        predict(saved(row), smiles_to_graphs(["CCO"]))


def test_without_rdkit_it_says_so(molecules, monkeypatch, cli):
    (row,) = run("forest", dataset=molecules, set=FEW).itertuples()
    monkeypatch.setattr(descriptors, "find_spec", lambda name: None)
    advice = "forest needs RDKit. Run: pip install rdkit"
    assert cli(f"--method forest --dataset {molecules}")[2].endswith(f"error: {advice}\n")
    assert advice in " ".join(cli(f"--method baselines --dataset {molecules}")[2].split())
    with pytest.raises(BenchmarkError, match=advice):
        predict(saved(row), molecules)
