"""The runs under analysis, with their detections on one split."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from core.analysis.metrics import Judged, judge
from core.boxes import Boxes
from core.errors import UserError
from core.jobs.evaluating import Evaluation, Truth
from core.project.runs import Run


@dataclass(frozen=True)
class Subject:
    run: Run
    truth: Truth
    by_round: dict[int, Boxes]
    _scored: dict[frozenset[int], float] = field(default_factory=dict)

    @cached_property
    def fused(self) -> Boxes:
        return self.run.fuse(self.by_round)

    @cached_property
    def judged(self) -> Judged:
        return judge(self.fused, self.truth.labels, self.truth.ignored)

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.truth.score(self.run, self.fused)

    def _voc_ap50(self, members: dict[int, float]) -> float:
        """Many charts come back to the same few ensembles, whose rounds decide their lambdas."""
        if frozenset(members) not in self._scored:
            fused = self.run.fuse({number: self.by_round[number] for number in members}, members)
            self._scored[frozenset(members)] = self.truth.voc_ap50(fused)
        return self._scored[frozenset(members)]

    @property
    def single_ap50(self) -> list[float]:
        return [self._voc_ap50({each.number: 1}) for each in self.run.rounds]

    @property
    def ensemble_ap50(self) -> list[float | None]:
        """Of the ensemble as it stood after each round."""
        return [self._voc_ap50(dict(each.members)) if each.members else None for each in self.run.rounds]

    def ap50_by_size(self, order: Sequence[int]) -> list[float]:
        """Of the first of these rounds, of the first two together, and so on."""
        return [self._voc_ap50(self.run.lambdas_of(order[:size])) for size in range(1, len(order) + 1)]


def class_groups(groups: Sequence[str], class_names: dict[int, str]) -> list[set[int]]:
    """From lists of names with commas."""
    ids = {name.casefold(): class_id for class_id, name in class_names.items()}
    named = [[name.strip() for name in group.split(",") if name.strip()] for group in groups]
    for name in (name for group in named for name in group if name.casefold() not in ids):
        raise UserError(f"There is no class {name}. The classes are: {', '.join(class_names.values())}.")
    return [{ids[name.casefold()] for name in group} for group in named if group]
