"""Which views are ready to train on, and how long the others will take."""

from collections.abc import Callable

import numpy as np

from core import stopwatch
from core.boxes import Array
from core.training.crew import Crew
from core.training.feed import Supply
from core.training.orders import Fill
from core.training.views import View
from core.wording import counted


class Stock:
    def __init__(self, supply: Supply, wanted: list[list[View]], image_seconds: list[float]) -> None:
        """`wanted` has a list for each view number, and `image_seconds` a figure for each of the supply's stores."""
        self.supply, self.wanted, self.image_seconds = supply, wanted, image_seconds
        counts = [[len(store.missing(views)) for store in supply.stores] for views in wanted]
        self._seconds = np.array(counts) * image_seconds

    @property
    def seconds(self) -> list[float]:
        """For what is missing of each view."""
        return self._seconds.sum(axis=1).tolist()

    @property
    def transformer_seconds(self) -> float:
        """Its part in the plain view's."""
        return float(self._seconds[0, 1:].sum())

    def plain_on(self, image_ids: Array) -> list[View]:
        wanted = set(image_ids.tolist())
        return [view for view in self.wanted[0] if view.image.id in wanted]

    def limited(self, view_count: int, light: bool = False) -> Stock:
        supply = self.supply.light() if light else self.supply
        return Stock(supply, self.wanted[:view_count], self.image_seconds[: len(supply.stores)])

    def leave_out(self, image_ids: list[int]) -> None:
        self.wanted = [[view for view in views if view.image.id not in image_ids] for views in self.wanted]

    def fill(self, crew: Crew, view_count: int, light: bool, report: Callable[[str], None]) -> None:
        for number, views in enumerate(self.wanted[:view_count]):
            for index, store in enumerate(self.supply.stores[: 1 if light else None]):
                if missing := store.missing(views) if self._seconds[number, index] else []:
                    self._fill(crew, number, crew.agree(Fill(index, missing)), report)
                self._seconds[number, index] = 0

    def _fill(self, crew: Crew, number: int, order: Fill, report: Callable[[str], None]) -> None:
        images, started = counted(len({view.image.id for view in order.views}), "image"), stopwatch.now()

        def note(share: float) -> None:
            self._seconds[number, order.store] = (stopwatch.now() - started) * (1 / share - 1)
            report("Preparing mirrored copies" if number else f"Looking {'closely ' * bool(order.store)}at {images}")

        order.carry_out(crew, self.supply, note)
