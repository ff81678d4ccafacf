"""This process's place among those that torchrun or srun has started together."""

import os
from typing import NamedTuple


class Berth(NamedTuple):
    rank: int = 0
    size: int = 1
    nodes: int = 1
    launcher: str = ""


def berth() -> Berth:
    given = os.environ
    if "TORCHELASTIC_RUN_ID" in given:
        return Berth(int(given["RANK"]), int(given["WORLD_SIZE"]), int(given["GROUP_WORLD_SIZE"]), "torchrun")
    # Only srun sets this one. A batch script that has been allotted many tasks is still a single process, and so is
    # an interactive shell.
    if "SLURM_STEP_NUM_TASKS" in given and "SLURM_PTY_PORT" not in given:
        names = "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES"
        rank, size, nodes = (int(given[name]) for name in names)
        return Berth(rank, size, nodes, "srun")
    return Berth()
