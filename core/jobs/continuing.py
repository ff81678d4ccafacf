"""Whether a new run can build on the last one."""

from dataclasses import replace

import numpy as np

from core.project.past_runs import newest_ensemble
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import TrainSettings

_SAME_NETWORK = ("profile", "detector", "trunk", "transformer", "input_size", "tiles")
_MOST_NEW_IMAGES = 0.5  # past this share of the training images, sizes and anchors deserve fitting anew


def continuing(project: Project, settings: TrainSettings, snapshot: Snapshot) -> TrainSettings:
    """The settings, with the run to continue if the labels have changed since one that fits."""
    earlier = None if settings.fresh or not settings.repairs else newest_ensemble(project)
    return replace(settings, continues=earlier.id if earlier and _fits(earlier, settings, snapshot) else None)


def _fits(earlier: Run, settings: TrainSettings, snapshot: Snapshot) -> bool:
    learnt, to_learn = earlier.snapshot.images_in("train"), snapshot.images_in("train")
    classes = np.unique(snapshot.objects.class_ids[snapshot.counted_in("train")]).tolist()
    return bool(
        earlier.revision != snapshot.revision
        and earlier.settings.repairs
        and all(earlier.settings.value(option) == settings.value(option) for option in _SAME_NETWORK)
        and earlier.model["class_ids"] == classes
        and np.isin(learnt, to_learn).all()  # or it would be validated on images that it has learnt
        and np.isin(to_learn, learnt).mean() >= 1 - _MOST_NEW_IMAGES
        and all(earlier.checkpoint(number).exists() for number in earlier.members)
        # A run that was stopped early, or had no time for the transformer, must not hold the new one back.
        and not (earlier.model.get("transformer") and all(earlier.rounds[n - 1].light for n in earlier.members))
    )
