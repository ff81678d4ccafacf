import pytest
import torch
from batches import targets

from core.models import oamil
from core.models.memory import Memory
from core.models.oamil import Instances
from core.settings import OaMil

PAPER = OaMil(gamma=7.5, theta=0.85, extensions=2, loss_weight=0.1)
LABEL = [0.0, 0, 10, 10]


def instances(scores, bags, shifts=None):
    """Each instance is the label, shifted."""
    boxes = torch.tensor(LABEL) + torch.tensor(shifts or [0.0] * len(bags))[:, None]
    return Instances(boxes, torch.tensor(scores, requires_grad=True), torch.tensor(bags))


def test_selection_loss_averages_the_bags_best_within_and_then_over_classes():
    bags = instances([0.2, 0.9, 0.5, 0.1, 0.4, 0.3], [0, 0, 1, 1, 2, 2])
    loss = oamil.selection_loss(bags, targets([LABEL] * 4, classes=[1, 1, 2, 2]))  # the last bag is empty
    assert loss.item() == pytest.approx(1 - ((0.9 + 0.5) / 2 + 0.4) / 2)
    loss.backward()
    assert bags.scores.grad.tolist() == [0, -0.25, -0.25, 0, -0.5, 0]


def test_an_objects_weight_scales_its_bag():
    loss = oamil.selection_loss(instances([0.9, 0.5], [0, 1]), targets([LABEL] * 2, weights=[3.0, 0.0]))
    assert loss.item() == pytest.approx(3 * 0.1 / 2)


def test_absent_rows_are_no_instances():
    wanted, padded = targets([LABEL] * 2), instances([oamil.ABSENT, 0.9, oamil.ABSENT], [0, 0, 1], [7.0, 4, 7])
    assert oamil.selection_loss(padded, wanted).item() == pytest.approx(0.1)
    assert oamil.select(padded, wanted, OaMil(0, 0.5, 0, 0.1))[:, 0].tolist() == [2, 0]


def test_selection_blends_by_phi_and_keeps_equal_boxes_on_other_images_apart():
    wanted = targets([LABEL] * 4, images=[0, 1, 2, 3], trusted=[False, False, True, False])
    bags = instances([0.3, 0.9, 0.999, 0.999], [0, 0, 1, 2], shifts=[-8.0, 4, -2, 6])
    boxes = oamil.select(bags, wanted, PAPER)
    assert not boxes.requires_grad
    # 0.9 ** 7.5 = 0.45375; 0.999 ** 7.5 is capped at theta; a verified box and an empty bag stay.
    assert (boxes - wanted.boxes).tolist() == [pytest.approx([s] * 4, abs=1e-4) for s in (1.815, -1.7, 0, 0)]


@pytest.mark.parametrize(
    ("position", "shift", "loss"), [(0.05, 0, 0.1), (0.5, 1.815, 0.1), (0.7, 1.815, 0.1 + (1 - (0.8 + 0.4) / 2))]
)
def test_two_stage_schedule_and_extension(position, shift, loss):
    refined = (instances([score], [0], [move]) for score, move in ((0.9, 4.0), (0.8, 6.0), (0.4, 9.0)))
    boxes, selection = oamil.two_stage(refined, targets([LABEL]), PAPER, position)
    assert (boxes[0, 0].item(), selection.item()) == pytest.approx((shift, 0.1 * loss), abs=1e-4)


@pytest.mark.parametrize(("position", "asked", "shift", "loss"), [(0.05, [0], 0, 0.36), (0.7, [0, 2, 3], 3.5, 0.72)])
def test_one_stage_extension_matches_again_to_the_corrected_box(position, asked, shift, loss):
    seen = []

    def instances_of(boxes):
        seen.append(boxes[0, 0].item())
        return instances([0.64], [0], [seen[-1] + 4])

    boxes, selection = oamil.one_stage(instances_of, targets([LABEL]), OaMil(0.5, 0.5, 2, 0.1), position)
    assert (seen, boxes[0, 0].item(), selection.item()) == (asked, shift, pytest.approx(0.1 * loss))


def test_with_a_memory_it_selects_the_mean_of_the_round_and_the_scores_add_up():
    sums, mil = torch.zeros(3, 5), OaMil(gamma=1, theta=0.85, extensions=0, loss_weight=0.1)

    def shift_after(score, shift, sign, trusted=False):
        memory = Memory(sums, torch.tensor([2]), torch.tensor([[sign, sign]]))
        wanted = targets([LABEL], trusted=trusted)._replace(memory=memory)
        return oamil.one_stage(lambda _: instances([score], [0], [shift]), wanted, mil, 0.5)[0][0, 0].item()

    assert shift_after(0.2, 4.0, 1.0) == pytest.approx(0.2 * 4)  # a first visit is as without memory
    assert shift_after(0.6, -2.0, -1.0) == pytest.approx(0.8 * -(0.2 * 4 + 0.6 * 2) / 0.8)  # mirrored
    assert shift_after(0.9, 50.0, 0.0) == 0  # a cut label neither moves nor counts
    assert shift_after(0.2, 0.0, 1.0) == pytest.approx(0.85 * 2.0)
    assert shift_after(0.2, 4.0, 1.0, trusted=True) == 0


def test_a_bag_is_remembered_as_its_mean_by_squared_score():
    wanted = targets([LABEL] * 2)._replace(memory=Memory(torch.zeros(2, 5), torch.arange(2), torch.ones(2, 2)))
    bag = instances([0.8, 0.4], [1, 1], [5.0, 0])
    boxes, _ = oamil.one_stage(lambda _: bag, wanted, OaMil(1, 1, 0, 0.1), 0.5)
    assert boxes[:, 0].tolist() == pytest.approx([0, 0.8 * 5 * 0.64 / (0.64 + 0.16)])
