"""Deciding what a run will be: its model, and as many views and rounds as its time and the disk allow."""

from dataclasses import dataclass, replace

from core import stopwatch
from core.errors import UserError
from core.events import Monitor, Notice
from core.models import pretrained
from core.models.spec import ModelSpec
from core.project.runs import Run
from core.project.snapshot import Snapshot
from core.project.store import Project
from core.settings import NO_TRANSFORMER, TrainSettings
from core.training import budget, checkpoints, devices, preparation
from core.training.augmented import AugmentedSupply
from core.training.cached import CachedSupply
from core.training.choosing import paradigm_for
from core.training.crew import Crew
from core.training.inference import views_of
from core.training.paradigms import Paradigm
from core.training.recipes import recipe_for
from core.training.stock import Stock
from core.training.views import VIEW_COUNT


@dataclass(frozen=True)
class Outline:
    settings: TrainSettings  # with every default written out
    spec: ModelSpec
    paradigm: Paradigm
    stock: Stock
    costs: budget.Costs


def outline(
    project: Project,
    settings: TrainSettings,
    snapshot: Snapshot,
    resumed: Run | None,
    crew: Crew,
    clock: budget.Clock,
    monitor: Monitor,
) -> Outline:
    images, device = project.images(), crew.fabric.device
    basis = resumed or (None if settings.continues is None else Run(project, settings.continues))
    clock.report("Loading the trunk")
    if basis:
        spec = ModelSpec(**basis.model)
        trunk, transformer = checkpoints.load_trunk(project, spec), checkpoints.load_transformer(project, spec)
        transformer = None if settings.transformer == NO_TRANSFORMER else transformer
    else:
        before = stopwatch.now()
        trunk, transformer = pretrained.load_trunk(settings), pretrained.load_transformer(settings)
        clock.excuse(max(stopwatch.now() - before - 3, 0))  # past a few seconds, it was a download
        spec = preparation.fit_spec(project, settings, snapshot, images, trunk, transformer)

    clock.report("Measuring this machine's speed")
    # The plain view of every image, and the other views of the training images.
    shown = [snapshot.images, *[snapshot.images_in("train")] * (VIEW_COUNT - 1)]
    wanted = [views_of(spec, (images[i] for i in ids.tolist()), number) for number, ids in enumerate(shown)]
    supply = (
        CachedSupply.of(project.folder, spec, trunk, transformer, device)
        if spec.shares_trunk
        else AugmentedSupply(spec.published, device)
    )
    stock, probed = preparation.stock_of(supply, wanted)
    relied_on = basis is not None and not all(each.light for each in basis.rounds)
    if transformer and len(stock.supply.stores) == 1:
        if relied_on:
            raise UserError("There is too little disk beside the project for the transformer's features.")
        monitor.emit(Notice("There is too little disk for the transformer's features, so this run does without it."))
    elif not relied_on and stock.transformer_seconds > budget.MOST_SHARE_FOR_TRANSFORMER * clock.left:
        minutes = (clock.elapsed + stock.transformer_seconds / budget.MOST_SHARE_FOR_TRANSFORMER) * 1.15 / 60
        monitor.emit(
            Notice(f"This run does without the transformer. With {minutes:.1f} minutes it would be more accurate.")
        )
        stock = stock.limited(VIEW_COUNT, light=True)
    if share := stock.supply.uncached_share:
        slower = (
            f"The cache has no room for {share:.0%} of the images, so those are worked through anew in every epoch."
        )
        monitor.emit(Notice(f"{slower} That is slower. More disk, or a higher SWIPENET_CACHE_GB, would help."))

    probe = checkpoints.untrained_detector(project, spec, settings.mil, light=len(stock.supply.stores) == 1)
    probe = devices.on_device(probe, device)
    costs = preparation.measure_costs(crew.alone(), spec, probe, recipe_for(settings), stock, probed, snapshot)
    if settings.continues is not None:
        costs = replace(costs, useful_epochs=budget.USEFUL_EPOCHS_WHEN_WARM)
    settings = settings.explicit()
    paradigm = paradigm_for(settings)
    if settings.minutes is not None:
        done = len(resumed.rounds) if resumed else 0
        fewest = 1 if resumed else paradigm.fewest_rounds
        plan = budget.plan(costs, clock.left, settings.minutes, len(paradigm.stages) - done, fewest)
        stock = stock.limited(plan.view_count)
        if plan.warning:
            monitor.emit(Notice(plan.warning))
        if resumed:  # its stages are fixed, so it can only end early
            paradigm.stages = paradigm.stages[: max(done + plan.round_count, paradigm.fewest_rounds)]
        else:
            settings = paradigm.shortened(plan.round_count)
            paradigm = paradigm_for(settings)
    return Outline(settings, spec, paradigm, stock, costs)
