"""An untrained detector for each profile and architecture."""

from functools import partial

import numpy as np

from core.models import published
from core.models.anchored import AnchoredDetector
from core.models.anchors import Anchors, FittedAnchors
from core.models.baselines import building
from core.models.detector import Detector
from core.models.spec import STRIDES, ModelSpec
from core.models.swipenet import Stem, Swipenet
from core.models.trunk import Trunk
from core.settings import SWIPENETS, OaMil

_WIDENING_WITH_OWN_TRUNK = 2


def build(spec: ModelSpec, trunk: Trunk | None, mil: OaMil | None = None, light: bool = False) -> Detector:
    """The detector takes `trunk` as its own. With None, it reads the shared maps: if `light`, only the trunk's."""
    classes, skips, dilation = len(spec.class_ids), spec.detector == "swipenet", 1 if spec.detector == "uwnet2" else 2
    if spec.published:
        assert trunk
        if spec.detector not in SWIPENETS:
            return building.published(spec, trunk, mil)
        anchors = partial(Anchors, published.STRIDES, published.anchor_sizes(spec.input_size[0]))
        return AnchoredDetector(
            trunk, published.PublishedSwipenet(spec.channels, classes, skips, dilation), anchors, mil
        )
    stem = None if trunk else Stem(spec.channels + [spec.transformer_channels] * bool(spec.transformer and not light))
    channels, widening = (stem.channels, 1) if stem else (spec.channels, _WIDENING_WITH_OWN_TRUNK)
    if spec.detector in SWIPENETS:
        sizes = np.exp(np.log(spec.anchor_sizes).mean(axis=1, keepdims=True)).tolist()
        network = Swipenet(channels, classes, skips, dilation, widening)
        detector: Detector = AnchoredDetector(trunk, network, partial(FittedAnchors, STRIDES, sizes), mil)
    else:
        detector = building.thin(spec, trunk, channels, widening, mil)
    detector.stem = stem or detector.stem
    return detector
