"""A training step, from the feed to the optimiser, never has the host wait for a GPU."""

from itertools import islice

import numpy as np
import pytest
import torch
from batches import ANCHOR_SIZES, SIZE
from builders import write_image

from core.boxes import Boxes
from core.errors import Cancelled
from core.models import catalogue, precision
from core.models.spec import ModelSpec
from core.models.trunk import Trunk
from core.project.store import StoredImage
from core.settings import TrainSettings
from core.training import devices, loop
from core.training.augmented import AugmentedSupply
from core.training.bookmarks import Bookmark
from core.training.cached import CachedSupply
from core.training.crew import Crew
from core.training.feed import Examples
from core.training.inference import views_of
from core.training.optimiser import Muon, orthogonalised
from core.training.paradigms import Lesson
from core.training.recipes import recipe_for

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
TRUNKS = {"fast": "test_resnet", "full": "test_resnet", "paper": "vgg16"}


def equipped(folder, settings, device):
    """An untrained detector and its feed, on two images with objects and an ignored region."""
    trunk = Trunk(TRUNKS[settings.profile], settings.profile, "swipenet", pretrained=False)
    spec = ModelSpec(settings.profile, "swipenet", "", "", trunk.channels, list(SIZE), ANCHOR_SIZES, [1, 2])
    paths = [write_image(folder / f"{number}.png") for number in (1, 2)]
    views = views_of(spec, [StoredImage(int(p.stem), str(p), p.name, 64, 48, "train", "labelled") for p in paths])
    objects = Boxes.of([(9, 9, 40, 30), (20, 12, 44, 40)], [1, 2], [1, 2])
    lesson = Lesson(objects, np.ones(2), np.zeros(2, bool), np.ones(2, bool), Boxes.of((24, 0, 40, 48), 1, 1))
    if spec.shares_trunk:
        list(CachedSupply.of(folder, spec, trunk, None, torch.device("cpu")).stores[0].fill(views))
        supply, trunk = CachedSupply.of(folder, spec, trunk, None, device), None
    else:
        supply = AugmentedSupply(spec.published, device)
    detector = devices.on_device(catalogue.build(spec, trunk, settings.mil), device)
    return detector, supply.feed(Examples(lesson, spec.class_ids), views, 2, 1)


@pytest.mark.parametrize("profile", TRUNKS)
def test_a_step_runs_on_tensors_that_have_no_values(tmp_path, profile):
    """On the meta device, whatever reads a value, or takes a shape from one, raises. OA-MIL adds to the plain loss."""
    settings = TrainSettings(profile=profile, oa_mil=True, oa_extensions=1)
    detector, feed = equipped(tmp_path, settings, torch.device("meta"))
    ((inputs, targets),) = islice(feed.batches(np.random.default_rng(0), Crew.launched("cpu")), 1)
    assert len(targets.boxes) and len(targets.ignored)
    detector.train()(inputs, targets, 0.9).backward()
    Muon([each for each in detector.parameters() if each.ndim > 1][-8:]).step()
    assert all(each.grad.is_meta for each in detector.parameters())


@NEEDS_CUDA
@pytest.mark.parametrize("oa_mil", [False, True])
@pytest.mark.parametrize("profile", TRUNKS)
def test_the_loop_waits_for_a_gpu_only_to_report_the_loss(tmp_path, monkeypatch, profile, oa_mil):
    settings, crew = TrainSettings(profile=profile, oa_mil=oa_mil), Crew.launched("cuda")
    detector, feed = equipped(tmp_path, settings, crew.fabric.device)
    monkeypatch.setattr(loop, "_LOSS_POINTS", 1)  # at the round's end alone
    positions = []

    def on_step(position, loss):
        positions.append(position)
        if position > 0.85:
            raise Cancelled
        torch.cuda.set_sync_debug_mode("error")  # the first step has laid out the anchors

    arguments = recipe_for(settings), loop.Allowance(10), np.random.default_rng(0), Bookmark(), loop.Watcher(on_step)
    try:
        with pytest.raises(Cancelled):
            loop.fit(crew, detector, feed, *arguments)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(positions) == 9
    assert all(each.isfinite().all() for each in detector.parameters())


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float32), ((8, 0), torch.bfloat16)])
def test_only_gpus_with_bfloat16_of_their_own_use_it(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert precision.quick_type(torch.device("cuda")) == dtype


@NEEDS_CUDA
def test_a_gpu_computes_in_its_quick_type_and_hands_back_float32():
    layer, inner = torch.nn.Conv2d(8, 8, 1).cuda(), []
    layer.register_forward_hook(lambda module, inputs, output: inner.append(output.dtype))
    assert precision.quickly(layer, torch.ones(1, 8, 4, 4).cuda()).dtype == torch.float32
    assert inner == [precision.quick_type(torch.device("cuda"))]


def test_muon_orthogonalises_wide_tall_faint_and_flat_matrices_together_as_each_alone():
    torch.manual_seed(0)
    flat = torch.randn(16, 2) @ torch.randn(2, 50)
    matrices = [torch.randn(16, 90), torch.randn(40, 16), 1e-4 * torch.randn(8, 8), flat, torch.zeros(8, 9)]
    for matrix, ours in zip(matrices, orthogonalised(matrices), strict=True):
        left, values, right = torch.linalg.svd(matrix.double(), full_matrices=False)
        values = values / (values.norm() + 1e-7)
        for _ in range(4):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        torch.testing.assert_close(ours.double(), left * values @ right, atol=1e-3, rtol=0)
