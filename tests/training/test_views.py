import numpy as np
import pytest
from PIL import Image

from core.project.store import StoredImage
from core.training.features import in_batches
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
