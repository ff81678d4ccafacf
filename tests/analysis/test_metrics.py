import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from core.analysis import matching
from core.analysis.metrics import COCO_IOUS, average_precision
from core.boxes import Boxes, iou, to_xywh


def scattered(rng, count, images=6):
    origins = rng.uniform(0, 150, (count, 2))
    corners = np.hstack([origins, origins + rng.uniform(15, 60, (count, 2))])
    return Boxes.of(corners, rng.integers(1, 4, count), rng.integers(1, images + 1, count), rng.random(count).round(2))


def records(boxes, **more):
    return [
        {"image_id": int(boxes.image_ids[i]), "category_id": int(boxes.class_ids[i]), "bbox": to_xywh(boxes.corners(i))}
        | {"area": 1, "score": boxes.scores[i], **more}
        for i in range(len(boxes))
    ]


@pytest.mark.parametrize(("seed", "false_alarms"), [(0, 30), (1, 100), (2, 0), (3, 2500)])
def test_ap_matches_pycocotools_with_ties_crowds_and_its_cap(seed, false_alarms):
    rng = np.random.default_rng(seed)
    labels, crowds = scattered(rng, 70), scattered(rng, 12)
    near = labels[rng.integers(0, 70, 110)]
    near = Boxes.of(near.xyxy + rng.normal(0, 2.5, (110, 4)), near.class_ids, near.image_ids, rng.random(110).round(2))
    detections = Boxes.join([near, scattered(rng, false_alarms)])

    truth = COCO()
    annotations = records(labels, iscrowd=0) + records(crowds, iscrowd=1)
    truth.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(1, 7)],
        "categories": [{"id": i} for i in (1, 2, 3)],
        "annotations": [record | {"id": number} for number, record in enumerate(annotations, 1)],
    }
    truth.createIndex()
    oracle = COCOeval(truth, truth.loadRes(records(detections)), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    expected = oracle.eval["precision"][:, :, :, 0, -1].mean(axis=1)

    ours = [list(average_precision(detections, labels, crowds, min_iou).values()) for min_iou in COCO_IOUS]
    assert expected[0].min() > 0
    assert np.array(ours) == pytest.approx(expected, abs=1e-9)


def test_no_detections_score_zero():
    assert average_precision(Boxes.of(), Boxes.of((0, 0, 5, 5), 2)) == {2: 0}


def test_overlaps_equal_brute_force_across_chunks(monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 50)
    rng = np.random.default_rng(0)
    a, b = scattered(rng, 80, images=8), scattered(rng, 60)
    expected = (iou(a.xyxy[:, None], b.xyxy) >= 0.1) & (a.image_ids[:, None] == b.image_ids)
    pairs = matching.overlaps(a, b, 0.1)
    assert sorted(zip(pairs.a, pairs.b, strict=True)) == sorted(zip(*expected.nonzero(), strict=True))
