from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveInt

from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.descriptors import descriptor_names, has_rdkit, molecule_features
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.estimator import Estimator, Samples
from graphprompt_bench.benchmark.core.graphs import PackedGraphs
from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.common.trees import Trees

MOLECULES_AT_ONCE = 2048
# With more targets than this each forest is smaller, or ToxCast's 617 would take a gigabyte.
MOST_FULL_FORESTS = 32
FEWEST_TREES = 50


@register_method("forest")
class Forest(Estimator):
    """A random forest on Morgan counts and RDKit's descriptors, with no graph network.

    Paper: "Random Forests"
    <https://doi.org/10.1023/A:1010933404324>

        p(y | m) = mean over trees t of leaf_t([Morgan(m), descriptors(m)])

    Morgan counts have radius 2 and 2,048 bins. A molecule of more than 300 atoms has only those. Each split
    of a tree chooses among the square root of the number of features. Each target has its own forest, grown
    on the molecules that it labels.

    Args:
        trees: The number of trees in a forest.
        leaf_size: The fewest molecules in a leaf.

    Shapes:
        The features are (B, 2048 + D), for B molecules and about 215 descriptors D.
    """

    paper = "Breiman, Machine Learning 2001"
    modalities = ("molecule",)
    levels = ("graph",)
    reads_smiles = True
    search_space: ClassVar = {"leaf_size": [1, 2, 4, 8]}

    class Options(Estimator.Options):
        trees: PositiveInt = 300
        """The trees for each target. With more than 32 targets they are fewer in proportion, down to 50."""
        leaf_size: PositiveInt = 1
        """The fewest training molecules in a leaf."""

    options: Options

    @classmethod
    def why_unable(cls, inputs: Inputs) -> str | None:
        if not isinstance(inputs, PackedGraphs) or inputs.smiles is None:
            return "forest needs the molecules' SMILES, and these were given as graphs."
        return None if has_rdkit() else "forest needs RDKit. Run: pip install rdkit"

    def fit(self, train: Samples, val: Samples) -> None:
        assert train.labels is not None
        self.descriptors = descriptor_names()
        features = self._features(train.inputs, train.indices)
        if self.task.kind == "multiclass":
            self.forests = [self._grow(features, train.labels)]
            return
        self.forests = []
        for labels in train.labels.T:
            is_known = ~np.isnan(labels)
            self.forests.append(self._grow(features[is_known], labels[is_known]))

    def predict(self, samples: Samples) -> np.ndarray:
        groups = np.array_split(samples.indices, 1 + len(samples) // MOLECULES_AT_ONCE)
        return np.concatenate([self._outputs(self._features(samples.inputs, group)) for group in groups])

    def save(self) -> dict[str, np.ndarray]:
        arrays = {"descriptors": np.frombuffer(" ".join(self.descriptors).encode(), np.uint8)}
        for target, forest in enumerate(self.forests):
            arrays |= {f"{target}.{field}": array for field, array in forest._asdict().items()}
        return arrays

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        self.descriptors = tuple(arrays["descriptors"].tobytes().decode().split())
        targets = range(1 if self.task.kind == "multiclass" else self.task.outputs)
        self.forests = [
            Trees(*(arrays[f"{target}.{field}"] for field in Trees._fields)) for target in targets
        ]

    def _features(self, inputs: Any, molecules: np.ndarray) -> np.ndarray:
        if reason := self.why_unable(inputs):
            raise BenchmarkError(reason)
        return molecule_features(inputs.smiles[molecules], self.descriptors)

    def _grow(self, features: np.ndarray, labels: np.ndarray) -> Trees:
        from scipy.sparse import csc_matrix
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        if not len(labels):  # a target that training never labels gets a constant
            features, labels = np.zeros((1, features.shape[1]), np.float32), np.zeros(1)
        is_regression = self.task.kind == "regression"
        forest = (RandomForestRegressor if is_regression else RandomForestClassifier)(
            self._trees_each,
            max_features="sqrt",
            min_samples_leaf=self.options.leaf_size,
            random_state=self.seed % 2**32,
            n_jobs=torch.get_num_threads(),
        )
        # Most Morgan counts are 0, and the trees grow twice as fast from sparse columns.
        trees = Trees.of(forest.fit(csc_matrix(features), labels).estimators_)
        if is_regression:
            return trees
        # Scikit-learn has a column only for each class that it saw.
        classes = self.task.outputs if self.task.kind == "multiclass" else 2
        frequencies = np.zeros((len(trees.values), classes), np.float32)
        frequencies[:, forest.classes_.astype(int)] = trees.values
        return trees._replace(values=frequencies)

    @property
    def _trees_each(self) -> int:
        forests = 1 if self.task.kind == "multiclass" else self.task.outputs
        share = self.options.trees * MOST_FULL_FORESTS // forests
        return min(self.options.trees, max(share, FEWEST_TREES))

    def _outputs(self, features: np.ndarray) -> np.ndarray:
        means = [forest.mean(features) for forest in self.forests]
        if self.task.kind == "regression":
            return np.hstack(means)
        # Half a tree's vote for every class keeps a unanimous forest's logits finite.
        logs = [np.log(mean + 0.5 / self._trees_each) for mean in means]
        if self.task.kind == "multiclass":
            return logs[0]
        return np.column_stack([own[:, 1] - own[:, 0] for own in logs])
