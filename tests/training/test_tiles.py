import json

import numpy as np
import pytest
from builders import imported
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from core.analysis import tiling
from core.analysis.metrics import mean_ap
from core.boxes import Boxes, area, iou
from core.events import Monitor, Notice
from core.jobs.evaluating import evaluate
from core.jobs.surveying.detecting import Method
from core.jobs.surveying.predicting import predict
from core.jobs.training import default_minutes, train
from core.project.past_runs import usable_run
from core.project.store import Project, StoredImage
from core.settings import TrainSettings
from core.training.views import View


@given(st.integers(20, 5000), st.integers(20, 5000), st.integers(1, 12))
def test_tiles_cover_the_frame_overlap_and_are_never_much_enlarged(width, height, across):
    tiles = np.array(tiling.tiles_of(width, height, (416, 320), across))
    assert len(np.unique(tiles[:, int(height > width)])) <= across
    assert len(tiles) == 1 or (tiles[0, 2:].max() >= 416 / tiling.MOST_ENLARGEMENT)
    for axis, length in enumerate((width, height)):
        starts, ends = np.unique(tiles[:, axis]), np.unique(tiles[:, axis + 2])
        assert (starts[0], ends[-1]) == (0, length)
        assert (ends[:-1] - starts[1:] >= tiling.OVERLAP * ends[0] - 1).all()


def test_the_boxes_decide_on_the_tiles():
    def across(frame_side, *box_sides):
        return tiling.fit_across(np.full(len(box_sides), frame_side), np.array(box_sides))

    assert across(2880, 150, 200, 600) == 1
    assert across(2880, 40, 50, 60) == 4  # 23 pixels at the network need a side of 1,656, which is 3.04 inputs
    assert across(2880, 40, 40, 40, 700, 700) == 2  # the large ones must still fit
    assert across(500, 5, 6) == 1  # there is no more detail to show


@given(st.integers(0, 1450), st.integers(0, 950), st.integers(30, 700), st.integers(30, 500))
def test_an_animal_is_found_once_and_whole_wherever_the_seams_fall(x, y, width, height):
    animal = np.array([x, y, min(x + width, 1500), min(y + height, 1000)], float)
    tiles = tiling.tiles_of(1500, 1000, (416, 320), 4)
    parts = [np.clip(animal, tile[:2] * 2, tile[2:] * 2) for tile in tiles]
    shown = [area(part) / area(animal) for part in parts]
    found = [
        Boxes.of([part] * int(share > 0.02), scores=0.6 + 0.2 * share) for part, share in zip(parts, shown, strict=True)
    ]
    (stitched,) = tiling.stitch(found, tiles).xyxy
    assert iou(stitched, animal) > 0.9


def test_neighbours_on_a_seam_stay_two():
    tiles = [(0, 0, 400, 300), (300, 0, 700, 300)]
    both = Boxes.of([(310, 10, 350, 50), (340, 10, 380, 50), (310, 10, 350, 50)], [1, 1, 2])
    assert len(tiling.stitch([both, both], tiles)) == 3


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_boxes_follow_their_pixels_into_a_mirrored_tile(tmp_path, name):
    pixels = np.zeros((1500, 2000, 3), np.uint8)
    pixels[900:1100, 1300:1500] = 255
    Image.fromarray(pixels).save(tmp_path / name)
    image = StoredImage(5, str(tmp_path / name), name, 2000, 1500, "train", "labelled")
    view = View(image, 1, (192, 128), tile=(1000, 800, 1900, 1400))
    ys, xs = np.nonzero(view.pixels()[..., 0] > 200)
    boxes, visible = view.boxes(np.array([[1300.0, 900, 1500, 1100], [800, 900, 1050, 1100]]))
    assert visible.tolist() == [True, False]
    assert boxes[0] == pytest.approx([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=1.2)


def write_wide_frames(project, folder, side, count):
    """Each is side × side of the project's images. Returns the label file, and the labels."""
    images, labels = list(project.images().values()), []
    folder.mkdir()
    for number in range(count):
        chosen = images[number * side**2 :][: side**2]
        rows = [np.hstack([image.pixels() for image in chosen[row * side :][:side]]) for row in range(side)]
        Image.fromarray(np.vstack(rows)).save(folder / f"{number}.jpg", quality=95)
        for place, image in enumerate(chosen):
            shift = (place % side * image.width, place // side * image.height) * 2
            labels += [Boxes.of(np.add(o.corners, shift), o.class_id, number) for o in project.objects_on(image.id)]
    truth = Boxes.join(labels)
    document = {
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(count)],
        "categories": [{"id": class_id, "name": name} for class_id, name in project.classes().items()],
        "annotations": [
            {"image_id": int(image), "category_id": int(class_id), "bbox": [*box[:2], *size]}
            for image, class_id, box, size in zip(
                truth.image_ids, truth.class_ids, truth.xyxy, truth.sizes, strict=True
            )
        ],
    }
    (folder / "labels.json").write_text(json.dumps(document))
    return folder / "labels.json", truth


def test_frames_that_show_a_wider_view_than_was_learnt_are_tiled_unasked(trained, tmp_path):
    with Project(trained) as project:
        labels, truth = write_wide_frames(project, tmp_path / "wide", 4, 1)
    scores, events = [], []
    for tiles in (None, 1):
        method = Method(device="cpu", tiles=tiles)
        predict(Monitor(events.append), trained, [labels], tmp_path / "found.json", method, overwrite=True)
        found = json.loads((tmp_path / "found.json").read_text())["annotations"]
        corners = [(x, y, x + width, y + height) for x, y, width, height in (each["bbox"] for each in found)]
        boxes = Boxes.of(corners, [each["category_id"] for each in found], 0, [each["score"] for each in found])
        scores.append(mean_ap(boxes, truth))
    assert scores[0] > 0.5 > 0.2 > scores[1]
    assert sum(isinstance(event, Notice) and "tiles across" in event.text for event in events) == 1


def test_small_animals_in_big_frames_are_learnt_on_tiles(sample, tmp_path):
    with Project(sample) as project:
        imported(tmp_path / "p", write_wide_frames(project, tmp_path / "wide", 4, 3)[0])
    settings = TrainSettings(epochs=30, paradigm="plain", transformer="none", oa_mil=True, device="cpu")
    train(Monitor(), tmp_path / "p", settings)
    with Project(tmp_path / "p") as project:
        assert usable_run(project).model["tiles"] > 1
        assert default_minutes(project, 200) > 1.5
    assert evaluate(Monitor(), tmp_path / "p").ap50 > 40
