from dataclasses import replace

import pytest

from core.errors import UserError
from core.training.budget import Costs, plan, round_seconds, rounds_after_scout

COSTS = Costs(views=[30, 20, 20, 20], epoch=8, assessment=6)


def test_a_generous_budget_keeps_every_round_and_view():
    generous = plan(COSTS, seconds=595, minutes_given=10, wanted=6)
    assert (generous.round_count, generous.view_count, generous.warning) == (6, 4, "")


def test_a_tight_budget_drops_rounds_and_says_what_all_would_need():
    tight = plan(COSTS, seconds=115, minutes_given=2, wanted=6)
    assert tight.round_count == 2
    needed = float(tight.warning.split()[-2])
    assert plan(COSTS, 60 * needed - 5, needed, wanted=6).round_count == 6


def test_a_hopeless_budget_is_refused():
    with pytest.raises(UserError, match=r"0.5-minute budget is too little.*The roughest run needs about 1\.\d minutes"):
        plan(COSTS, seconds=25, minutes_given=0.5, wanted=6)


def test_a_paradigm_keeps_the_rounds_that_it_cannot_do_without():
    squeezed = plan(COSTS, seconds=115, minutes_given=2, wanted=3, fewest=3)
    assert (squeezed.round_count, "3 rough rounds" in squeezed.warning) == (3, True)


def test_rounds_use_up_the_time_and_no_more():
    left, efforts, taken = 400.0, [1, 1, 2.5, 0.5], []
    while efforts:
        taken.append(round_seconds(left, efforts, COSTS))
        left -= taken[-1] + COSTS.assessment
        efforts.pop(0)
    assert 0 < left < 5
    assert taken[2] > taken[0] > taken[3]


def test_a_lone_round_keeps_time_for_an_assessment_that_takes_twice_the_guess():
    guessed = replace(COSTS, guessed=True)
    assert 295 < round_seconds(300, [1], guessed) + 2 * COSTS.assessment < 300
    assert round_seconds(16, [1], guessed) > 4


@pytest.mark.parametrize(
    ("seconds", "scout_error", "rounds"), [(600, 0.5, 5), (240, 0.5, 3), (100, 0.5, 2), (100, 0.1, 5)]
)
def test_rounds_are_given_up_only_for_data_that_is_slow_to_learn(seconds, scout_error, rounds):
    costs = Costs([], epoch=5, assessment=5)
    assert rounds_after_scout(seconds, costs, most_epochs=20, scout_error=scout_error, planned=5) == rounds
