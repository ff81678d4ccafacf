"""An untrained detector for each profile and architecture."""

from functools import partial

from core.models import published
from core.models.anchored import AnchoredDetector
from core.models.anchors import Anchors, FittedAnchors
from core.models.baselines import building
from core.models.detector import Detector
from core.models.spec import STRIDES, ModelSpec
from core.models.swipenet import Swipenet
from core.models.trunk import Trunk
from core.settings import SWIPENETS, OaMil

_WIDENING_WITH_OWN_TRUNK = 2


def build(spec: ModelSpec, trunk: Trunk | None, mil: OaMil | None = None) -> Detector:
    """The detector takes `trunk` as its own. With None, it reads the shared trunk's maps."""
    classes, skips, dilation = len(spec.class_ids), spec.detector == "swipenet", 1 if spec.detector == "uwnet2" else 2
    if spec.published:
        assert trunk
        if spec.detector not in SWIPENETS:
            return building.published(spec, trunk, mil)
        anchors = partial(Anchors, published.STRIDES, published.anchor_sizes(spec.input_size[0]))
        return AnchoredDetector(
            trunk, published.PublishedSwipenet(spec.channels, classes, skips, dilation), anchors, mil
        )
    channels, widening = (
        (spec.channels, _WIDENING_WITH_OWN_TRUNK) if trunk else ([*spec.channels, spec.channels[-1]], 1)
    )
    if spec.detector not in SWIPENETS:
        return building.thin(spec, trunk, channels, widening, mil)
    network = Swipenet(channels, classes, skips, dilation, widening)
    return AnchoredDetector(trunk, network, partial(FittedAnchors, STRIDES, spec.anchor_sizes), mil)
