"""Crops and tints beside torchvision's, which are SSD's."""

import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

from core.boxes import area
from core.training.crops import Crop, CropRules
from core.training.feed import Placed
from core.training.tints import Tint, tinted


def test_tints_are_torchvisions_and_take_no_account_of_the_surround():
    rng = np.random.default_rng(0)
    pictures = torch.from_numpy(rng.random((40, 3, 6, 8), np.float32))
    pictures[:, :, 0] = 0.5  # grey has no hue
    tints = [Tint.drawn(rng, published=True) for _ in pictures]
    planes, shown = torch.nn.functional.pad(255 * pictures, (0, 4)), (torch.arange(12) < 8).expand(40, 1, 6, 12)
    adjustments = [getattr(functional, f"adjust_{name.removeprefix('late_')}") for name in Tint._fields[:-1]]
    for expected, tint, ours in zip(pictures, tints, tinted(planes, shown, tints), strict=True):
        for adjust, factor in zip(adjustments, tint, strict=False):
            expected = adjust(expected, float(factor))
        torch.testing.assert_close(ours[..., :8], 255 * expected[list(tint.channels)], atol=0.01, rtol=0)


def test_crops_size_and_keep_objects_as_ssds_do():
    boxes, size, draws = np.array([[5.0, 5, 35, 30], [40, 20, 60, 45]]), (64, 48), 250
    rng, placed = np.random.default_rng(0), Placed(np.arange(2), boxes, boxes[:0])
    crops = [Crop.drawn(rng, CropRules.of(True, size), size, boxes, size) for _ in range(4 * draws)]
    ours = np.concatenate([area(crop.boxes(placed).boxes) for crop in crops])

    torch.manual_seed(0)
    ssd = v2.Compose([v2.RandomZoomOut(), v2.RandomIoUCrop(), v2.Resize(size[::-1])])
    sample = torch.zeros(1, *size[::-1]), tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size[::-1])
    theirs = np.concatenate([area(ssd(*sample)[1].numpy()) for _ in range(draws)])
    theirs = theirs[theirs > 0]
    assert len(ours) / 4 == pytest.approx(len(theirs), rel=0.06)
    assert np.percentile(ours**0.5, (25, 50, 75)) == pytest.approx(np.percentile(theirs**0.5, (25, 50, 75)), rel=0.15)
    assert np.mean([crop.flipped for crop in crops], axis=0) == pytest.approx([0.5, 0], abs=0.05)


def test_a_crop_that_shows_a_sliver_of_the_picture_still_has_a_place_in_the_input():
    rng, rules = np.random.default_rng(0), CropRules.of(True, (4, 4))
    places = np.array(
        [Crop.drawn(rng, rules, (900, 900), np.array([[899.0, 899, 900, 900]]), (4, 4)).place for _ in range(300)]
    )
    assert (places.min(), places.max(), (places[:, 2:] - places[:, :2]).min()) == (0, 4, 1)
