import numpy as np
import pytest
import torch
from batches import SIZE, targets, thin_detector
from torch.nn.functional import avg_pool2d
from torchvision.ops import box_iou

from core.models import catalogue
from core.models.baselines.common import weighed
from core.models.detector import Inputs
from core.models.spec import ModelSpec
from core.models.trunk import Trunk
from core.settings import DETECTORS, OA_MIL, TrainSettings
from core.training.recipes import recipe_for

BOXES = [[8, 8, 40, 32], [64, 40, 120, 88], [72, 8, 104, 40], [16, 40, 56, 88]]
CLASSES, IMAGES = [1, 2, 2, 1], [0, 0, 1, 1]
EVERY = [(name, None) for name in DETECTORS] + list(OA_MIL.items())


def scene():
    """Two images' maps, in which each class lights its own channels."""
    pictures = 0.3 * torch.randn(2, 8, *SIZE[::-1], generator=torch.Generator().manual_seed(0))
    for (x0, y0, x1, y1), number, image in zip(BOXES, CLASSES, IMAGES, strict=True):
        pictures[image, number - 1 :: 2, y0:y1, x0:x1] += 2
    return Inputs([avg_pool2d(pictures, stride) for stride in (8, 16)], SIZE)


def gradient(detector, wanted):
    torch.manual_seed(1)  # Faster R-CNN samples its proposals
    loss = detector.loss(detector.eval().see(scene()), wanted, None)
    found = torch.autograd.grad(loss, list(detector.parameters()), allow_unused=True, materialize_grads=True)
    return torch.cat([each.flatten() for each in found])


@pytest.mark.parametrize(("name", "mil"), EVERY)
def test_each_detector_learns_a_tiny_set(exact, name, mil):
    detector, wanted, recipe = (
        thin_detector(name, mil),
        targets(BOXES, CLASSES, images=IMAGES),
        recipe_for(TrainSettings()),
    )
    inputs, optimisers = scene(), recipe.optimisers(detector)
    for position in np.arange(70) / 70:
        detector(inputs, wanted, position).backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = recipe.rate(position)
            optimiser.step()
            optimiser.zero_grad()
    with torch.no_grad():
        seen = detector.eval().see(inputs)
        for image, found in enumerate(detector.detect(seen)):
            own, surest = wanted.images == image, found.scores.topk(2).indices
            overlap, nearest = box_iou(wanted.boxes[own], found.boxes[surest]).max(dim=1)
            assert overlap.min() > 0.6
            assert found.classes[surest][nearest].tolist() == wanted.classes[own].tolist()
        if mil:
            loose = wanted._replace(boxes=wanted.boxes + 5)
            before, after = (
                box_iou(b, wanted.boxes).diag().mean() for b in (loose.boxes, detector.correct(seen, loose))
            )
            assert after > before + 0.05


@pytest.mark.parametrize("name", DETECTORS)
def test_an_objects_weight_scales_its_share_of_every_detectors_gradient(exact, name):
    detector = thin_detector(name)
    none, once, tenfold = (gradient(detector, targets(BOXES, CLASSES, [w, 1, 1, 1], IMAGES)) for w in (0, 1, 10))
    assert (once - none).norm() > 1e-3
    assert (tenfold - none - 10 * (once - none)).norm() < 1e-3 * (tenfold - none).norm()


@pytest.mark.parametrize("name", DETECTORS)
def test_an_ignored_region_teaches_no_detector_background(exact, name):
    detector = thin_detector(name)
    weightless = {"boxes": BOXES[:1], "weights": 0.0}
    everything = targets(**weightless, ignored=[[-999, -999, 999, 999]] * 2)._replace(ignored_images=torch.arange(2))
    assert gradient(detector, targets(**weightless)).norm() > 0
    assert gradient(detector, everything).norm() == 0


@pytest.mark.parametrize(("name", "mil"), EVERY)
@pytest.mark.parametrize("boxes", [[], [[50, 10, 50.2, 90]]])
def test_batches_without_objects_or_with_a_sliver_train(name, mil, boxes):
    detector = thin_detector(name, mil)
    loss = detector(scene(), targets(boxes, images=1), 0.9)
    loss.backward()
    assert loss.isfinite()
    if mil:
        assert detector.correct(detector.eval().see(scene()), targets(boxes, images=1)).shape == (len(boxes), 4)


def test_weighed_outputs_train_as_a_weighted_loss_would():
    logits, labels, weights = torch.randn(5, 3, requires_grad=True), torch.tensor([0, 1, 2, 1, 0]), torch.rand(5) * 3
    losses = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
    ours = torch.nn.functional.cross_entropy(weighed(logits, weights), labels)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits)[0] for loss in (ours, (weights * losses).mean())))


@pytest.mark.parametrize(
    ("name", "parameters", "channels", "dilation"),
    [
        ("swipenet", 45_455_074, [512, 1024, 1024], 2),
        ("uwnet1", 40_114_402, [256, 512, 512], 2),
        ("uwnet2", 40_114_402, [256, 512, 512], 1),
    ],
)
def test_the_published_network(name, parameters, channels, dilation):
    with torch.device("meta"):
        trunk = Trunk("vgg16", "paper", name, pretrained=False)
        detector = catalogue.build(
            ModelSpec("paper", name, "vgg16", "", trunk.channels, [512, 512], [], [1, 2, 3, 4]), trunk
        )
        maps = detector.see(Inputs([torch.zeros(1, 512, 512, 3)], (512, 512))).maps
        hyper, outputs = detector.network.hyper_maps(maps), detector.network(maps)
    assert [m.shape[1:] for m in maps] == [(256, 128, 128), (512, 64, 64), (512, 32, 32), (512, 16, 16)]
    assert [m.shape[1:] for m in hyper] == [(c, side, side) for c, side in zip(channels, (128, 64, 32), strict=True)]
    assert [output.shape for output in outputs] == [(1, 129_024, 5), (1, 129_024, 4)]
    assert sum(parameter.numel() for parameter in detector.parameters()) == parameters
    assert [layer.dilation[0] for layer in detector.network.dilated[::2]] == [dilation] * 4

    anchors = detector.anchors((512, 512), torch.device("cpu"))
    assert len(anchors) == 129_024
    finest, coarsest = anchors.centred[:6, 2:], anchors.centred[-6:, 2:]
    assert finest.prod(dim=1).sqrt().tolist() == pytest.approx([35.84] * 5 + [27.09], abs=0.01)
    assert (coarsest[:, 0] / coarsest[:, 1]).tolist() == pytest.approx([1, 2, 1 / 2, 3, 1 / 3, 1])
    assert coarsest[[0, 5], 0].tolist() == pytest.approx([153.6, 108.61], abs=0.01)
