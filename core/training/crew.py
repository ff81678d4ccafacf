"""The processes that train a run together. The first leads: it alone decides, and it alone opens the project."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import chain
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from lightning_fabric.strategies import DDPStrategy
from torch import Tensor, distributed

from core import cluster
from core.errors import UserError
from core.training import devices
from core.training.views import View

_PATIENCE = timedelta(hours=12)  # the others wait while the leader weighs the evidence; a death is noticed at once


class Crew:
    """Of one process, unless `launched`."""

    def __init__(self, fabric: Fabric) -> None:
        self.fabric, self.rank, self.size = fabric, fabric.global_rank, fabric.world_size
        # Orders and results go by CPU, so that they take no room on a GPU and wait for none of its work.
        self._group: Any = distributed.new_group(backend="gloo", timeout=_PATIENCE) if self.size > 1 else None

    @classmethod
    def launched(cls, device: str) -> Crew:
        place, alone = cluster.berth(), devices.fabric_on(device)
        if place.size == 1:
            return cls(alone)
        here, kind = place.size // place.nodes, alone.device.type
        if kind == "mps" or ":" in device or (kind == "cuda" and torch.cuda.device_count() < here):
            raise UserError(
                f"Each of a machine's {here} processes needs a CUDA GPU of its own in view, or --device cpu."
            )
        environment = (
            TorchElasticEnvironment() if place.launcher == "torchrun" else SLURMEnvironment(auto_requeue=False)
        )
        # A batch without objects leaves some of the baselines' layers unused.
        strategy = DDPStrategy(cluster_environment=environment, timeout=_PATIENCE, find_unused_parameters=True)
        fabric = Fabric(accelerator=kind, devices=here, num_nodes=place.nodes, strategy=strategy, precision="32-true")
        fabric.launch()
        return cls(fabric)

    def alone(self) -> Crew:
        """This process by itself, on its device."""
        return self if self.size == 1 else Crew(devices.fabric_on(str(self.fabric.device)))

    def agree[Value](self, value: Value) -> Value:
        """The leader's."""
        parcel = [value]
        if self._group:
            distributed.broadcast_object_list(parcel, 0, self._group)
        return parcel[0]

    def orders(self) -> Iterator[Any]:
        """For a follower: all that the leader has it `agree` to, until None."""
        while (order := self.agree(None)) is not None:
            yield order

    def gather[Value](self, value: Value) -> list[Value]:
        values = [value] * self.size
        if self._group:
            distributed.all_gather_object(values, value, self._group)
        return values

    def sum(self, tensor: Tensor) -> Tensor:
        return self.fabric.all_reduce(tensor.clone(), reduce_op="sum")  # type: ignore[return-value]

    def share_of_batch[Item](self, batch: Sequence[Item]) -> Sequence[Item]:
        """Never empty, since every process must take every step."""
        return batch[self.rank :: self.size] or [batch[self.rank % len(batch)]]

    def share_of_images(self, views: Sequence[View]) -> list[View]:
        """An image's tiles stay together."""
        tiles: dict[int, list[View]] = {}
        for view in views:
            tiles.setdefault(view.image.id, []).append(view)
        return list(chain.from_iterable(list(tiles.values())[self.rank :: self.size]))

    def dismiss(self) -> None:
        if self._group:
            distributed.barrier(self._group)
            distributed.destroy_process_group()
