import numpy as np
import pytest
import torch

from graphprompt_bench.benchmark.core.data import ImageView
from graphprompt_bench.benchmark.input_kinds import kept_images
from graphprompt_bench.datasets.images.inputs import ImageArray

VIEW = ImageView(size=16)


class Counted(ImageArray):
    decoded = 0

    def image(self, sample, min_side):
        self.decoded += 1
        return super().image(sample, min_side)


@pytest.mark.parametrize(("room", "decoded"), [(12, 12), (11, 36)])
def test_each_epoch_gets_the_same_pixels_and_decodes_only_what_has_no_room(room, decoded, monkeypatch):
    monkeypatch.setattr(kept_images, "MOST_BYTES", room * 3 * VIEW.size**2)
    monkeypatch.setattr("graphprompt_bench.datasets.images.inputs.thread_count", lambda: 1)
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(12, 20, 20, 3), dtype=np.uint8)
    inputs, kept = Counted(pixels), kept_images.KeptImages(VIEW, torch.device("cpu"))
    for _ in range(3):
        groups = np.array_split(random.permutation(12), 3)
        expected = ImageArray(pixels).batches(groups, VIEW)
        for batch, same in zip(kept.batches(inputs, groups), expected, strict=True):
            assert torch.equal(batch, same)
            batch.zero_()  # as a method may
    assert inputs.decoded == decoded
