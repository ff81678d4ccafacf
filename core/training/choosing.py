"""The paradigm behind each name."""

from core.settings import TrainSettings
from core.training.paradigms import Cma, Curriculum, Ima, Ma, Paradigm
from core.training.repairing import CmaRepair

_PARADIGMS = {"cma-repair": CmaRepair, "cma": Cma, "ima": Ima, "ma": Ma, "curriculum": Curriculum, "plain": Paradigm}


def paradigm_for(settings: TrainSettings) -> Paradigm:
    return _PARADIGMS[settings.paradigm](settings)
