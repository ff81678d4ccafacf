import math

import numpy as np
import pytest
import timm
import torch
from timm.models import save_for_hf

from core.errors import UserError
from core.models.anchors import Anchors
from core.models.loss import Assignment, weighted_loss
from core.models.spec import fit_anchor_sizes, fit_input_size
from core.models.swipenet import Swipenet
from core.models.trunk import load_pretrained
from core.settings import TrainSettings

ANCHORS = Anchors(fit_anchor_sizes(np.array([[12.0, 12], [30, 20], [60, 60]])), (128, 96))
OBJECTS = torch.tensor([[8.0, 8, 38, 28], [70, 40, 120, 90]])
NO_REGIONS = torch.zeros(0, 4)


def assignment(weights, ignored=NO_REGIONS):
    return ANCHORS.assign(OBJECTS, torch.tensor([1, 2]), torch.tensor(weights), ignored)


def outputs():
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(1, len(ANCHORS), width, generator=generator, requires_grad=True) for width in (3, 4)]


def test_loss_worked_example():
    logits = torch.log(torch.tensor([[[0.5, 0.5], [0.9, 0.1], [0.8, 0.2], [0.6, 0.4], [0.99, 0.01], [0.1, 0.9]]]))
    offsets = torch.tensor([0.5, 0, 0, 3]).expand(1, 6, 4)
    target = Assignment(torch.tensor([0]), torch.tensor([1]), torch.zeros(1, 4), torch.tensor([2.0]), torch.tensor([5]))
    three_hardest = -math.log(0.6 * 0.8 * 0.9)
    assert weighted_loss(logits, offsets, target).item() == pytest.approx(
        2 * (math.log(2) + 0.125 + 2.5) + three_hardest
    )


@pytest.mark.parametrize("weight", [0.0, 0.04, 5.0])
def test_an_objects_weight_scales_its_gradient_and_no_other(weight):
    def gradients(weights):
        logits, offsets = outputs()
        return torch.cat(
            torch.autograd.grad(weighted_loss(logits, offsets, assignment(weights)), [logits, offsets]), 2
        )[0]

    target = assignment([1.0, 1.0])
    own = target.positives[target.classes == 1]
    expected = gradients([1.0, 1.0])
    assert expected[own].abs().min() > 0
    expected[own] *= weight
    torch.testing.assert_close(gradients([weight, 1.0]), expected)


def test_the_weight_reaches_the_networks_parameters():
    torch.manual_seed(0)
    network, maps = Swipenet([8, 8], 2).eval(), [torch.randn(1, 8, 12, 16), torch.randn(1, 8, 6, 8)]

    def gradient(weight):
        loss = weighted_loss(*network(maps), assignment([weight, 1.0]))
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(network.parameters()))])

    once = gradient(1.0) - gradient(0.0)
    assert once.norm() > 0.1
    torch.testing.assert_close(gradient(10.0) - gradient(0.0), 10 * once, atol=1e-4, rtol=1e-3)


def test_ignored_regions_are_not_background_and_empty_images_are():
    logits, offsets = outputs()
    empty = torch.zeros(0, 4), torch.zeros(0, dtype=torch.int64), torch.zeros(0)
    assert weighted_loss(logits, offsets, ANCHORS.assign(*empty, NO_REGIONS)) > 0
    assert weighted_loss(logits, offsets, ANCHORS.assign(*empty, torch.tensor([[-99.0, -99, 300, 300]]))) == 0


def test_three_hyper_maps_line_up_with_the_anchors():
    network, maps = Swipenet([40, 112], 3), [torch.randn(2, 40, 12, 16), torch.randn(2, 112, 6, 8)]
    assert [tuple(m.shape[2:]) for m in network.hyper_maps(maps)] == [(12, 16), (6, 8), (3, 4)]
    assert [tuple(output.shape) for output in network(maps)] == [(2, len(ANCHORS), 4)] * 2
    assert ANCHORS.centred[[0, 3, 3 * 16], :2].tolist() == [[4, 4], [12, 4], [4, 12]]


def test_perfect_outputs_decode_to_the_objects():
    target = assignment([1.0, 1.0])
    chances, offsets = torch.zeros(len(ANCHORS), 2), torch.zeros(len(ANCHORS), 4)
    chances[target.positives, target.classes - 1] = 1 - 0.1 * target.classes
    offsets[target.positives] = target.offsets
    boxes, classes, _ = ANCHORS.detect(chances, offsets)
    torch.testing.assert_close(boxes, OBJECTS, atol=1e-3, rtol=0)
    assert classes.tolist() == [0, 1]


def test_even_a_sliver_gets_anchors():
    sliver = torch.tensor([[50.0, 10, 50.5, 90]])
    target = ANCHORS.assign(sliver, torch.tensor([1]), torch.ones(1), NO_REGIONS)
    assert len(target.positives) >= 10
    assert target.offsets.isfinite().all()


def test_input_size_and_anchors_follow_the_data():
    frames = np.tile([1920.0, 1080], (10, 1))
    small, large = (fit_input_size(frames, np.full((10, 2), side)) for side in (60.0, 400.0))
    assert small[0] > 1.5 * large[0]
    assert small[0] / small[1] == pytest.approx(16 / 9, rel=0.08)
    sizes = np.array(fit_anchor_sizes(np.array([[80.0, 20]])))
    assert sizes[..., 0] / sizes[..., 1] == pytest.approx(4, rel=0.02)


def test_a_trunk_loads_from_a_folder_as_by_name(tmp_path):
    name = TrainSettings().trunk
    save_for_hf(timm.create_model(name, pretrained=True), tmp_path, safe_serialization=True)
    assert load_pretrained(str(tmp_path)).serialised()[1] == load_pretrained(name).serialised()[1]
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(UserError, match="could not be loaded"):
        load_pretrained(str(tmp_path))


def test_an_unknown_trunk_is_named():
    with pytest.raises(UserError, match="nonesuch is neither"):
        load_pretrained("nonesuch")
