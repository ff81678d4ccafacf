from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image

from core.boxes import Boxes
from core.models.spec import ModelSpec, fit_anchor_sizes
from core.project.store import StoredImage
from core.training.features import Extractor, FeatureCache, in_batches
from core.training.feed import Feed
from core.training.inference import Geometry
from core.training.paradigms import Lesson
from core.training.views import VIEW_COUNT, View


@pytest.mark.parametrize("number", range(VIEW_COUNT))
def test_boxes_follow_their_pixels(tmp_path, number):
    pixels = np.zeros((300, 400, 3), np.uint8)
    pixels[110:170, 130:230] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    view = View(StoredImage(5, str(tmp_path / "a.png"), "a.png", 400, 300, "train", "labelled"), number, (256, 160))
    ys, xs = np.nonzero(view.pixels()[..., 0] > 200)
    (box,), (visible,) = view.boxes(np.array([[130.0, 110, 230, 170]]))
    assert visible
    assert box == pytest.approx([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=1.2)


def test_batches_keep_upright_and_wide_images_apart():
    views = [View(None, number, (64, 32) if number % 3 else (32, 64)) for number in range(7)]
    assert [[view.number for view in batch] for batch in in_batches(views, 3)] == [[0, 3, 6], [1, 2, 4], [5]]


def test_targets_follow_flipped_features(tmp_path):
    pixels = np.zeros((128, 192, 3), np.uint8)
    pixels[16:48, 24:72] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    image = StoredImage(1, str(tmp_path / "a.png"), "a.png", 192, 128, "train", "labelled")

    class Brightness(torch.nn.Module):
        def forward(self, batch):
            return [torch.nn.functional.avg_pool2d(batch[:, None, ..., 0].float(), stride) for stride in (8, 16)]

    geometry = Geometry(ModelSpec("", "", [1, 1], [192, 128], fit_anchor_sizes(np.array([[40.0, 40]])), [1]))
    cache = FeatureCache(tmp_path / "cache", geometry.spec, Extractor(Brightness(), torch.device("cpu")))
    list(cache.fill(geometry.views([image])))
    lesson = Lesson(Boxes.of((24, 16, 72, 48), 1, 1), np.ones(1), Boxes.of(), None)
    seen = set()
    for maps, target in islice(Feed(geometry, cache, [image], 1, lesson).batches(np.random.default_rng(0)), 20):
        ys, xs = np.nonzero(maps[0][0, 0].numpy() > 200)
        bright = 8 * np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
        assert np.allclose(geometry.anchors((192, 128)).decode(target.offsets, target.positives), bright, atol=0.01)
        seen.add(tuple(bright))
    assert len(seen) == 4
