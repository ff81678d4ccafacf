import shutil
from itertools import islice

import numpy as np
import pytest
import torch
from builders import write_image
from PIL import Image

from core.boxes import Boxes
from core.formats.images import UnreadableImage
from core.models.spec import ModelSpec
from core.project.store import StoredImage
from core.training import shelf
from core.training.augmented import AugmentedSupply
from core.training.cached import CachedSupply
from core.training.crew import Crew
from core.training.extraction import Extractor, in_batches
from core.training.features import FeatureCache
from core.training.feed import Examples
from core.training.inference import views_of
from core.training.paradigms import Lesson
from core.training.views import VIEW_COUNT, View

CPU, ALONE = torch.device("cpu"), Crew.launched("cpu")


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


class Brightness(torch.nn.Module):
    def forward(self, batch):
        return [torch.nn.functional.avg_pool2d(batch[:, None, ..., 0].float(), stride) for stride in (8, 16)]


def cached_batches(folder, animal, label, view_count):
    """Of one image with one bright animal."""
    pixels = np.zeros((128, 192, 3), np.uint8)
    pixels[animal[1] : animal[3], animal[0] : animal[2]] = 255
    Image.fromarray(pixels).save(folder / "a.png")
    image = StoredImage(1, str(folder / "a.png"), "a.png", 192, 128, "train", "labelled")
    spec = ModelSpec("fast", "swipenet", "", "", [1, 1], [192, 128], [], [1])
    supply = CachedSupply(
        [FeatureCache(folder / "cache", "", (192, 128), [(8, 1), (16, 1)], Extractor(Brightness(), CPU))]
    )
    list(supply.stores[0].fill([view for number in range(view_count) for view in views_of(spec, [image], number)]))
    examples = Examples(Lesson(Boxes.of(label, 1, 1), np.ones(1), np.zeros(1, bool), np.ones(1, bool), Boxes.of()), [1])
    return supply.feed(examples, views_of(spec, [image]), 1, view_count).batches(np.random.default_rng(0), ALONE)


def test_a_remembered_box_follows_the_animal_through_every_view_and_flip(tmp_path):
    animal, label = (72, 40, 120, 72), (80, 48, 140, 84)
    batches, truths = (cached_batches(tmp_path, animal, box, VIEW_COUNT) for box in (label, animal))
    pairs = [(noisy, true.boxes) for (_, noisy), (_, true) in islice(zip(batches, truths, strict=True), 80)]
    pairs = [(noisy, true) for noisy, true in pairs if len(true) and len(noisy.boxes) and noisy.memory.signs.all()]
    pairs = [
        (noisy, true) for noisy, true in pairs if true.min() > 0 and (true[0, 2:] < torch.tensor([192, 128])).all()
    ]
    assert len({tuple(noisy.memory.signs[0].tolist()) for noisy, _ in pairs}) == 4
    first, true = pairs[0]
    first.memory.add(first.boxes, true, torch.tensor([0.5]))
    for noisy, true in pairs:
        assert noisy.memory.recall(noisy.boxes)[0].numpy() == pytest.approx(true.numpy(), abs=1e-3)


def test_targets_follow_warped_features(tmp_path):
    box, places, widths = (48, 32, 96, 64), set(), []
    for inputs, targets in islice(cached_batches(tmp_path, box, box, 1), 40):
        for features, stride in zip(inputs.tensors, (8, 16), strict=True):
            ys, xs = np.nonzero(features[0, 0].numpy() > 200)
            for target in targets.boxes.tolist():
                bright = stride * np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
                assert target == pytest.approx(bright, abs=stride / 2)
                places.add((target[0] + target[2] > 192, target[1] + target[3] > 128))
                widths.append(target[2] - target[0])
    assert len(places) == 4
    assert max(widths) > 1.5 * min(widths)


@pytest.mark.parametrize("published", [True, False])
def test_weights_follow_their_boxes_through_crops_and_flips(tmp_path, published):
    """Three bright patches, told apart by their stripes, which survive any change of colour."""
    pixels, boxes = np.zeros((200, 300, 3), np.uint8), [(10, 10, 110, 90), (190, 110, 290, 190), (200, 10, 280, 90)]
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = 255
    pixels[110:190, 190:290][np.arange(80) // 8 % 2 == 1] = 0
    Image.fromarray(pixels).save(tmp_path / "a.png")
    view = View(StoredImage(1, str(tmp_path / "a.png"), "a.png", 300, 200, "train", "labelled"), 0, (256, 192), False)
    lesson = Lesson(
        Boxes.of(boxes[:2], [4, 9], 1),
        np.array([0.25, 3]),
        np.array([True, False]),
        np.ones(2, bool),
        Boxes.of(boxes[2], 4, 1),
    )
    feed = AugmentedSupply(published, CPU).feed(Examples(lesson, [4, 9]), [view], 1, 1)

    def brightness(grey, box):
        x0, y0, x1, y1 = box.round().int().clamp(min=0).tolist()
        return ((grey[y0:y1, x0:x1] - grey.min()) / (grey.max() - grey.min())).mean().item()

    kept, places = set(), set()
    for inputs, targets in islice(feed.batches(np.random.default_rng(0), ALONE), 40):
        grey = inputs.tensors[0][0].float().mean(dim=2)
        for box, number, weight, trusted in zip(
            targets.boxes, targets.classes, targets.weights, targets.trusted, strict=True
        ):
            assert (weight, trusted) == ((0.25, True) if number == 1 else (3, False))
            assert brightness(grey, box) == pytest.approx(1 if number == 1 else 0.5, abs=0.17)
            places.add(tuple(box.tolist()))
        for region in targets.ignored:
            assert (region[2:] - region[:2]).min() <= 15 or brightness(grey, region) > 0.8
        kept.add(tuple(targets.classes.tolist()))
    assert kept == {(1,), (2,), (1, 2)}
    assert len(places) > 30


def test_a_shelf_changes_no_batch_and_keeps_what_fits_and_a_lost_image_is_named(tmp_path, monkeypatch):
    paths = [write_image(tmp_path / f"{number}.png") for number in (1, 2)]
    views = [View(StoredImage(int(p.stem), str(p), p.name, 64, 48, "train", "labelled"), 0, (64, 48)) for p in paths]
    examples = Examples(
        Lesson(Boxes.of((9, 9, 40, 30), 1, 1), np.ones(1), np.zeros(1, bool), np.ones(1, bool), Boxes.of()), [1]
    )
    bare = AugmentedSupply(False, CPU)
    monkeypatch.setattr(shelf, "_room_on", lambda device: 1.5 * 64 * 48 * 3)
    shelved = AugmentedSupply(False, CPU)

    def pixels(supply, shown):
        batches = supply.feed(examples, shown, 2, 1).batches(np.random.default_rng(1), ALONE)
        return torch.cat([inputs.tensors[0] for inputs, _ in islice(batches, 5)])

    assert torch.equal(pixels(bare, views), pixels(shelved, views))
    (kept,) = [view for view in views if view in shelved.shelf]
    before = pixels(bare, [kept])
    kept.image.path.unlink()
    assert torch.equal(pixels(shelved, [kept]), before)
    with pytest.raises(UnreadableImage, match=rf"^\S+{kept.image.name}"):
        pixels(bare, views)


def test_features_on_a_shelf_need_no_disk(tmp_path, monkeypatch):
    box = (48, 32, 96, 64)
    from_disk = [inputs.tensors for inputs, _ in islice(cached_batches(tmp_path, box, box, 1), 3)]
    monkeypatch.setattr(shelf, "_room_on", lambda device: 2**20)
    batches = cached_batches(tmp_path, box, box, 1)
    first, _ = next(batches)
    shutil.rmtree(tmp_path)
    torch.testing.assert_close([first.tensors, *(inputs.tensors for inputs, _ in islice(batches, 2))], from_disk)
