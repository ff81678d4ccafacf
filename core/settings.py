"""What the user chooses about a training run, and which choices go together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from core.errors import UserError

PROFILES = {
    "fast": "Thin detectors on one frozen trunk, whose features are cached. Minutes on a laptop.",
    "full": "Each detector fine-tunes its own trunk, with real augmentation. For a GPU.",
    "paper": "The published networks, anchors, augmentation and optimiser. Hours to days on a GPU.",
}
PARADIGMS = {
    "cma-repair": "Rounds that repair the labels for one another, then rounds that stress hard but credible objects.",
    "cma": "Rounds that play down undetected objects as noise, then rounds that concentrate on them.",
    "ima": "Only the rounds that play down undetected objects.",
    "ma": "Multi-class AdaBoost: every round concentrates on what the last one missed.",
    "curriculum": "One detector finds the easy objects. Another learns those first, and then all.",
    "plain": "Equal weights. With several rounds, an ensemble of seeds.",
}
DETECTORS = {
    "swipenet": "Dilated block, deconvolutions and skip connections.",
    "uwnet1": "SWIPENET without skip connections.",
    "uwnet2": "SWIPENET without skip connections or dilation.",
    "ssd": "torchvision's SSD.",
    "retinanet": "torchvision's RetinaNet.",
    "fcos": "torchvision's FCOS.",
    "faster-rcnn": "torchvision's Faster R-CNN, with FPN.",
}
FUSIONS = {
    "wbf": "Weighted box fusion: boxes that agree are averaged, and so are their scores.",
    "nms": "Non-maximum suppression, as published: the surest box wins.",
}
NO_TRANSFORMER = "none"
SWIPENETS = ("swipenet", "uwnet1", "uwnet2")
BEST_DEVICE = "auto"
MOST_MINUTES = 7 * 24 * 60
MOST_EPOCHS = 10**6
MOST_ROUNDS = 12  # in each stage
MOST_EXTENSIONS = 10
INPUT_STEP, INPUT_SIDES = 32, (96, 2048)  # smaller, and the coarsest pyramid levels are single cells
MOST_TILES = 48
TRIAL_FRAMES = 3  # on which the tiles for frames of an unknown size are chosen
PAPER_SIDE = 512


class Device(NamedTuple):
    name: str
    description: str


class OaMil(NamedTuple):
    gamma: float  # how sure the detector must be before its box has much say
    theta: float  # the most say that it gets
    extensions: int  # N
    loss_weight: float  # lambda


OA_MIL = {
    "swipenet": OaMil(0.5, 0.5, 3, 0.1),
    "retinanet": OaMil(0.5, 0.5, 3, 0.1),
    "faster-rcnn": OaMil(7.5, 0.85, 4, 0.1),
}
# A thin Faster R-CNN is seldom sure enough for the published gamma to move a box at all.
_THIN_OA_MIL = OA_MIL | {"faster-rcnn": OaMil(1.0, 0.6, 4, 0.1)}
# In `fast`, one-stage detectors select a mean over the round, which is steady enough to get more say.
_FAST_OA_MIL = _THIN_OA_MIL | dict.fromkeys(("swipenet", "retinanet"), OaMil(1.0, 0.85, 3, 0.1))
_OA_MIL_OPTIONS = ("oa_gamma", "oa_theta", "oa_extensions", "oa_lambda")
_ROUNDS: dict[str, dict[str, int]] = {
    "cma-repair": {"necma_rounds": 4, "nlcma_rounds": 2},
    "cma": {"necma_rounds": 3, "nlcma_rounds": 3},
    "ima": {"rounds": 3},
    "ma": {"rounds": 6},
    "curriculum": {},
    "plain": {"rounds": 1},
}


@dataclass(frozen=True)
class TrainSettings:
    """None stands for a default that depends on the other choices."""

    minutes: float | None = None  # with neither this nor `epochs`, the size of the data decides
    epochs: int | None = None  # in each round
    seed: int = 0
    device: str = BEST_DEVICE
    profile: str = "fast"
    paradigm: str = "cma-repair"
    detector: str = "swipenet"
    necma_rounds: int | None = None
    nlcma_rounds: int | None = None
    rounds: int | None = None
    trunk: str | None = None
    transformer: str | None = None
    fusion: str | None = None
    input_size: int | None = None  # the long side
    tiles: int | None = None  # along a frame's long side; None is fitted to the boxes
    batch_size: int | None = None
    learning_rate: float | None = None
    oa_mil: bool = False
    oa_gamma: float | None = None
    oa_theta: float | None = None
    oa_extensions: int | None = None
    oa_lambda: float | None = None
    fresh: bool = False  # never continue an earlier run
    continues: int | None = None  # the run that it does continue; training sets it

    def __post_init__(self) -> None:
        for complaints in (self._unknown_names, self._out_of_range, self._senseless_combinations):
            for complaint in complaints():
                raise UserError(complaint)

    def _unknown_names(self) -> Iterator[str]:
        for option, choices in (("profile", PROFILES), ("paradigm", PARADIGMS), ("detector", DETECTORS)):
            if getattr(self, option) not in choices:
                yield f"There is no {option} {getattr(self, option)}. Choose from: {', '.join(choices)}."
        if self.fusion not in (None, *FUSIONS):
            yield f"There is no fusion {self.fusion}. Choose from: {', '.join(FUSIONS)}."

    def _out_of_range(self) -> Iterator[str]:
        sides = f"a multiple of {INPUT_STEP}, from {INPUT_SIDES[0]} to {INPUT_SIDES[1]}"
        for value, least, most, complaint in (
            (self.minutes, 1e-9, MOST_MINUTES, "Minutes must be above 0, and a week at most."),
            (self.epochs, 1, MOST_EPOCHS, "A round needs at least 1 epoch, and a million at most."),
            (self.necma_rounds, 1, MOST_ROUNDS, f"There must be 1 to {MOST_ROUNDS} NECMA rounds."),
            (self.nlcma_rounds, 0, MOST_ROUNDS, f"There must be 0 to {MOST_ROUNDS} NLCMA rounds."),
            (self.rounds, 1, MOST_ROUNDS, f"There must be 1 to {MOST_ROUNDS} rounds."),
            (self.seed, 0, 2**32 - 1, "The seed must be from 0 to 4294967295."),
            (self.input_size, *INPUT_SIDES, f"The input size must be {sides}."),
            (self.input_size and self.input_size % INPUT_STEP, 0, 0, f"The input size must be {sides}."),
            (self.tiles, 1, MOST_TILES, f"There must be 1 to {MOST_TILES} tiles across."),
            (self.batch_size, 1, 256, "A batch must have 1 to 256 images."),
            (self.learning_rate, 1e-9, 1, "The learning rate must be above 0, and 1 at most."),
            (self.oa_gamma, 0, 100, "OA-MIL's gamma must be from 0 to 100."),
            (self.oa_theta, 0, 1, "OA-MIL's theta must be from 0 to 1."),
            (self.oa_extensions, 0, MOST_EXTENSIONS, f"OA-MIL takes 0 to {MOST_EXTENSIONS} extensions."),
            (self.oa_lambda, 0, 100, "OA-MIL's lambda must be from 0 to 100."),
        ):
            if value is not None and not least <= value <= most:
                yield complaint
        if self.trunk == "":
            yield "Name a trunk."
        if self.transformer == "":
            yield f"Name a transformer, or say {NO_TRANSFORMER}."

    def _senseless_combinations(self) -> Iterator[str]:
        if self.minutes is not None and self.epochs is not None:
            yield "Give minutes or epochs, not both."
        taken = _ROUNDS[self.paradigm]
        for option in ("necma_rounds", "nlcma_rounds", "rounds"):
            if getattr(self, option) is not None and option not in taken:
                instead = f"takes {' and '.join(map(_flag, taken))}" if taken else "always has three rounds"
                yield f"{_flag(option)} does not go with the paradigm {self.paradigm}, which {instead}."
        if self.transformer not in (None, NO_TRANSFORMER) and self.profile != "fast":
            yield f"A transformer does not go with the profile {self.profile}, only with fast."
        if self.oa_mil and self.detector not in OA_MIL:
            yield f"OA-MIL does not go with the detector {self.detector}. It works on: {', '.join(OA_MIL)}."
        for option in _OA_MIL_OPTIONS:
            if getattr(self, option) is not None and not self.oa_mil:
                yield f"{_flag(option)} needs --oa-mil."
        if (self.profile, self.detector) == ("paper", "ssd") and (self.input_size or PAPER_SIDE) < PAPER_SIDE:
            yield f"The detector ssd in the profile paper needs an input size of at least {PAPER_SIDE}."

    @property
    def on_vgg(self) -> bool:
        return self.profile == "paper" and self.detector in (*SWIPENETS, "ssd")

    @property
    def repairs(self) -> bool:
        return self.paradigm == "cma-repair"

    @property
    def has_default_rounds(self) -> bool:
        return all(self.value(option) == count for option, count in _ROUNDS[self.paradigm].items())

    def defaults(self) -> dict[str, Any]:
        """For each option that applies to this profile, paradigm and detector."""
        trunk = "mobilenetv3_large_100.ra_in1k" if self.profile == "fast" else "resnet50.a1_in1k"
        by_detector = {"fast": _FAST_OA_MIL, "full": _THIN_OA_MIL, "paper": OA_MIL}[self.profile]
        mil = by_detector[self.detector] if self.oa_mil else ()
        return {
            "trunk": "vgg16.tv_in1k" if self.on_vgg else trunk,
            **({"transformer": "vit_small_patch14_dinov2.lvd142m"} if self.profile == "fast" else {}),
            "fusion": "wbf" if self.repairs else "nms",
            "input_size": PAPER_SIDE if self.profile == "paper" else None,  # None is fitted to the boxes
            "batch_size": 8 if self.profile == "fast" else 16,
            "learning_rate": {"fast": 1e-2, "full": 4e-3, "paper": 1e-4}[self.profile],
            **_ROUNDS[self.paradigm],
            **dict(zip(_OA_MIL_OPTIONS, mil, strict=False)),
        }

    def value(self, option: str) -> Any:
        """As chosen, or else by default."""
        chosen = getattr(self, option)
        return self.defaults().get(option) if chosen is None else chosen

    def explicit(self) -> TrainSettings:
        """With the defaults written out, so that a stored run does not change when they do."""
        return replace(self, **{option: self.value(option) for option in self.defaults()})

    def one_round_past(self, done: int) -> TrainSettings:
        """For a run that has done so many rounds, which need not be all that were planned."""
        if "rounds" in _ROUNDS[self.paradigm]:
            return replace(self, rounds=done + 1)
        if not _ROUNDS[self.paradigm]:
            raise UserError(f"The paradigm {self.paradigm} always has three rounds.")
        necma = min(self.value("necma_rounds"), done + 1)
        return replace(self, necma_rounds=necma, nlcma_rounds=done + 1 - necma)

    @property
    def mil(self) -> OaMil | None:
        return OaMil(*map(self.value, _OA_MIL_OPTIONS)) if self.oa_mil else None

    @property
    def title(self) -> str:
        return f"{self.detector}{' + OA-MIL' * self.oa_mil}, {self.paradigm}, {self.profile}"


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def suggested_minutes(views: int) -> float:
    """For so many labelled images, or tiles."""
    return 1.5 if views <= 250 else float(min(round(views / 100), 60))
