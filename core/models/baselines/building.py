"""Assembling torchvision's detectors: at their published size in the profile `paper`, and otherwise fitted and thin."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.fcos import FCOSHead
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.models.detection.ssd import SSD, SSDFeatureExtractorVGG, SSDHead
from torchvision.ops import MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool, LastLevelP6P7

from core.models.baselines.common import Pyramid
from core.models.baselines.dense import Fcos, Reductions, Retinanet, Ssd
from core.models.baselines.rcnn import FasterRcnn
from core.models.detector import MOST_DETECTIONS, Detector
from core.models.spec import ANCHORS_PER_CELL, STRIDES, ModelSpec
from core.models.trunk import Trunk
from core.settings import OaMil

_PUBLISHED_WIDTH = 256
_THIN_WIDTH = 32
_SSD512_SCALES = [0.04, 0.1, 0.26, 0.42, 0.58, 0.74, 0.9, 1.06]
_SSD512_RATIOS = [[2], [2, 3], [2, 3], [2, 3], [2, 3], [2], [2]]
_SSD512_CHANNELS = [512, 1024, 512, 256, 256, 256, 256]


def published(spec: ModelSpec, trunk: Trunk, mil: OaMil | None) -> Detector:
    classes, width = len(spec.class_ids), _PUBLISHED_WIDTH
    if spec.detector == "ssd":
        anchors = DefaultBoxGenerator(_SSD512_RATIOS, scales=_SSD512_SCALES)
        head = SSDHead(_SSD512_CHANNELS, anchors.num_anchors_per_location(), classes + 1)
        layers = SSDFeatureExtractorVGG(trunk.network.features, highres=True)  # takes over the trunk's layers
        return Ssd(trunk.normaliser, SSD(layers, anchors, spec.input_size, classes + 1, head=head))
    if spec.detector == "faster-rcnn":
        pyramid = Pyramid(spec.channels, width, extra_blocks=LastLevelMaxPool())
        return FasterRcnn(trunk, detection.FasterRCNN(pyramid, classes + 1), mil)
    pyramid = Pyramid(spec.channels, width, extra_blocks=LastLevelP6P7(width, width))
    if spec.detector == "fcos":
        return Fcos(trunk, detection.FCOS(pyramid, classes))
    return Retinanet(trunk, detection.RetinaNet(pyramid, classes), mil)


def _fitted_anchors(spec: ModelSpec) -> AnchorGenerator:
    """torchvision crosses sizes with ratios, so the fitted shapes take the place of as many dummies."""
    generator = AnchorGenerator([(1,) * ANCHORS_PER_CELL] * len(STRIDES), [(1.0,)] * len(STRIDES))
    generator.cell_anchors = [torch.cat([-sizes, sizes], dim=1) / 2 for sizes in torch.tensor(spec.anchor_sizes)]
    return generator


def thin(spec: ModelSpec, trunk: Trunk | None, channels: Sequence[int], widening: int, mil: OaMil | None) -> Detector:
    classes, width, levels = len(spec.class_ids), widening * _THIN_WIDTH, len(STRIDES)
    limits: dict[str, Any] = {"detections_per_img": MOST_DETECTIONS}
    if spec.detector == "ssd":
        sides = [[math.sqrt(w * h) for w, h in level] for level in spec.anchor_sizes]
        scales = [side / math.sqrt(math.prod(spec.input_size)) for side in (*map(min, sides), 1.5 * sides[-1][-1])]
        anchors = DefaultBoxGenerator([[2]] * levels, scales=scales)
        return Ssd(trunk, SSD(Reductions(channels, width), anchors, spec.input_size, classes + 1, score_thresh=0.05))
    pyramid = Pyramid(channels, width, norm_layer=nn.BatchNorm2d)
    if spec.detector == "fcos":
        anchors = AnchorGenerator([(stride,) for stride in STRIDES], [(1.0,)] * levels)
        head = FCOSHead(width, 1, classes, num_convs=2)
        return Fcos(trunk, detection.FCOS(pyramid, classes, anchor_generator=anchors, head=head, **limits))
    if spec.detector == "retinanet":
        anchors, head = _fitted_anchors(spec), RetinaNetHead(width, ANCHORS_PER_CELL, classes)
        limits |= {"fg_iou_thresh": 0.4, "bg_iou_thresh": 0.35}  # so few anchors would leave too few positives
        for tower in (head.classification_head, head.regression_head):
            tower.conv = tower.conv[:2]
        return Retinanet(
            trunk, detection.RetinaNet(pyramid, classes, anchor_generator=anchors, head=head, **limits), mil
        )
    model = detection.FasterRCNN(
        pyramid,
        rpn_anchor_generator=_fitted_anchors(spec),
        rpn_pre_nms_top_n_train=150 * widening,
        rpn_post_nms_top_n_train=150 * widening,
        rpn_pre_nms_top_n_test=100 * widening,
        rpn_post_nms_top_n_test=100 * widening,
        box_roi_pool=MultiScaleRoIAlign(list(map(str, range(levels))), output_size=5, sampling_ratio=1),
        box_head=TwoMLPHead(width * 5 * 5, 4 * width),
        box_predictor=FastRCNNPredictor(4 * width, classes + 1),
        box_batch_size_per_image=96 * widening,
        box_detections_per_img=MOST_DETECTIONS,
    )
    return FasterRcnn(trunk, model, mil)
