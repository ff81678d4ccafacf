import math

import numpy as np
import pytest
import timm
import torch
from batches import ANCHOR_SIZES, SIZE, targets, thin_detector
from timm.models import save_for_hf
from torchvision.models.detection._utils import SSDMatcher
from torchvision.ops import box_iou

from core.errors import UserError
from core.models import published
from core.models.anchors import Anchors, FittedAnchors
from core.models.loss import Assignment, quality_loss, weighted_loss
from core.models.pretrained import load_transformer, load_trunk, serialised
from core.models.spec import STRIDES, fit_anchor_sizes, fit_input_size
from core.models.swipenet import Swipenet
from core.settings import TrainSettings

CPU = torch.device("cpu")
ANCHORS = FittedAnchors(STRIDES, [level[1:2] for level in ANCHOR_SIZES], SIZE, CPU)
OBJECTS = torch.tensor([[8.0, 8, 38, 28], [70, 40, 120, 90]])


def assignment(weights):
    return ANCHORS.assign(targets(OBJECTS.tolist(), [1, 2], weights), 1)


def positives(target):
    return target.rows[target.positive]


def outputs():
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(1, len(ANCHORS), width, generator=generator, requires_grad=True) for width in (3, 4)]


def test_loss_worked_example():
    logits = torch.log(torch.tensor([[[0.5, 0.5], [0.9, 0.1], [0.8, 0.2], [0.6, 0.4], [0.99, 0.01], [0.1, 0.9]]]))
    offsets = torch.tensor([0.5, 0, 0, 3]).expand(1, 6, 4)
    rows, won = torch.tensor([0, 4]), torch.tensor([True, False])
    target = Assignment(rows, won, torch.tensor([1, 1]), None, torch.zeros(2, 4), 2.0 * won, torch.arange(6) == 5)
    three_hardest = -math.log(0.6 * 0.8 * 0.9)
    assert weighted_loss(logits, offsets, target).item() == pytest.approx(
        2 * (math.log(2) + 0.125 + 2.5) + three_hardest
    )


def test_quality_loss_worked_example():
    logits = torch.tensor([[[0.8], [0.1], [0.9]]]).logit()
    one, box = torch.tensor([0]), torch.tensor([[0.0, 0, 10, 10]])
    target = Assignment(one, one == 0, one + 1, box, None, torch.tensor([2.0]), torch.arange(3) == 2)
    positive, negative = -0.5 * math.log(0.8 * 0.2) * (0.8 - 0.5) ** 2, -math.log(0.9) * 0.1**2
    loss = quality_loss(logits, torch.tensor([[0.0, 0, 10, 5]]), target)
    assert loss.item() == pytest.approx(2 * (positive + 0.5) + negative, rel=1e-5)


def test_an_object_picks_the_anchors_that_already_find_it():
    wanted = targets(OBJECTS[1].tolist(), 2)
    centre = ANCHORS.centred[:, :2]
    aside = ((centre[:, 0] == 76) & (centre[:, 1] == 44)).nonzero().item()  # in the box's corner
    logits, offsets = torch.full((1, len(ANCHORS), 2), -5.0), torch.zeros(1, len(ANCHORS), 4)
    logits[0, aside, 1], offsets[0, aside] = 3, ANCHORS.encode(wanted.boxes, torch.tensor([aside]))
    assert aside not in positives(ANCHORS.assign(wanted, 1))
    assert aside in positives(ANCHORS.assign(wanted, 1, ANCHORS._guide(logits, offsets, wanted)))


@pytest.mark.parametrize("weight", [0.0, 0.04, 5.0])
def test_an_objects_weight_scales_its_gradient_and_no_other(weight):
    def gradients(weights):
        logits, offsets = outputs()
        return torch.cat(
            torch.autograd.grad(weighted_loss(logits, offsets, assignment(weights)), [logits, offsets]), 2
        )[0]

    target = assignment([1.0, 1.0])
    own = target.rows[target.positive & (target.classes == 1)]
    expected = gradients([1.0, 1.0])
    assert expected[own].abs().min() > 0
    expected[own] *= weight
    torch.testing.assert_close(gradients([weight, 1.0]), expected)


def test_ignored_regions_are_not_background_and_empty_images_are():
    logits, offsets = outputs()
    assert weighted_loss(logits, offsets, ANCHORS.assign(targets(), 1)) > 0
    assert weighted_loss(logits, offsets, ANCHORS.assign(targets(ignored=[-99, -99, 300, 300]), 1)) == 0


def test_three_hyper_maps_line_up_with_the_anchors():
    network = Swipenet([40, 112, 112], 3)
    maps = [torch.randn(2, 40, 12, 16), torch.randn(2, 112, 6, 8), torch.randn(2, 112, 3, 4)]
    assert [tuple(m.shape[2:]) for m in network.hyper_maps(maps)] == [(12, 16), (6, 8), (3, 4)]
    assert [tuple(output.shape) for output in network(maps)] == [(2, len(ANCHORS), 3), (2, len(ANCHORS), 4)]
    assert ANCHORS.centred[[0, 1, 16], :2].tolist() == [[4, 4], [12, 4], [4, 12]]


@pytest.mark.parametrize(
    ("name", "skips", "dilation"), [("swipenet", True, 2), ("uwnet1", False, 2), ("uwnet2", False, 1)]
)
def test_the_ablations_lose_their_skips_and_then_their_dilation(name, skips, dilation):
    network = thin_detector(name).network
    maps = [torch.randn(2, depth, 3 * side, 4 * side, requires_grad=True) for depth, side in ((8, 4), (64, 2), (64, 1))]
    network(maps)[0].sum().backward()
    assert [each.grad is not None for each in maps] == [skips, skips, True]
    assert max(layer.dilation[0] for layer in network.modules() if isinstance(layer, torch.nn.Conv2d)) == dilation


@pytest.mark.parametrize(
    ("strides", "sizes", "size"),
    [(STRIDES, ANCHOR_SIZES, SIZE), (published.STRIDES, published.anchor_sizes(256), (256, 256))],
)
def test_the_published_matching_is_ssds(strides, sizes, size):
    anchors, boxes = Anchors(strides, sizes, size, CPU), torch.tensor([*OBJECTS.tolist(), [50, 3, 53, 70]])
    expected = SSDMatcher(0.5)(box_iou(boxes, anchors.corners))
    rows, owners, positive = anchors.match(boxes, torch.ones(3, dtype=torch.int64), 2)
    matched = dict(zip((rows[positive] - len(anchors)).tolist(), owners[positive].tolist(), strict=True))
    assert matched == {row: owner for row, owner in enumerate(expected.tolist()) if owner >= 0}


def test_of_two_equal_boxes_one_gets_each_anchor():
    target = ANCHORS.assign(targets([OBJECTS[0].tolist()] * 2, [1, 2]), 1)
    assert target.classes[target.positive].tolist() == [1] * 9
    assert (~target.background()).nonzero().flatten().tolist() == sorted(positives(target).tolist())


def test_perfect_outputs_decode_to_the_objects():
    target = assignment([1.0, 1.0])
    chances, offsets = torch.zeros(len(ANCHORS), 2), torch.zeros(len(ANCHORS), 4)
    chances[target.rows, target.classes - 1] = 1 - 0.1 * target.classes
    offsets[target.rows] = target.offsets
    boxes, classes, _ = ANCHORS.detect(chances, offsets)
    torch.testing.assert_close(boxes, OBJECTS, atol=1e-3, rtol=0)
    assert classes.tolist() == [1, 2]


def test_even_a_sliver_gets_anchors():
    target = ANCHORS.assign(targets([50, 10, 50.5, 90]), 1)
    assert len(positives(target)) >= 5
    assert target.offsets.isfinite().all()


def test_input_size_and_anchors_follow_the_data():
    frames = np.tile([1920.0, 1080], (10, 1))
    small, large = (fit_input_size(frames, np.full((10, 2), side)) for side in (60.0, 400.0))
    assert small[0] > 1.5 * large[0]
    assert small[0] / small[1] == pytest.approx(16 / 9, rel=0.08)
    sizes = np.array(fit_anchor_sizes(np.array([[80.0, 20]])))
    assert sizes[..., 0] / sizes[..., 1] == pytest.approx(4, rel=0.02)


def test_a_trunk_loads_from_a_folder_as_by_name(tmp_path):
    name = TrainSettings().value("trunk")
    from_folder = TrainSettings(trunk=str(tmp_path))
    save_for_hf(timm.create_model(name, pretrained=True), tmp_path, safe_serialization=True)
    assert serialised(load_trunk(from_folder))[1] == serialised(load_trunk(TrainSettings()))[1]
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(UserError, match="could not be loaded"):
        load_trunk(from_folder)


def test_an_unknown_trunk_is_named():
    with pytest.raises(UserError, match="nonesuch is neither"):
        load_trunk(TrainSettings(trunk="nonesuch"))
    with pytest.raises(UserError, match="cannot be the transformer"):
        load_transformer(TrainSettings(transformer=TrainSettings().value("trunk")))
