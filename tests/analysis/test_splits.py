import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from core.analysis.splits import groups, hold_out


def names(count):
    return [f"{i:04}.jpg" for i in range(count)]


def test_keys_and_looks_both_group():
    looks = np.random.default_rng(0).integers(0, 200, (6, 144), np.uint8)
    looks[3] = looks[2] + 20  # the same scene, brighter
    group = groups(["dive", None, None, None, "dive", "other"], looks)
    assert group[0] == group[4]
    assert group[2] == group[3]
    assert len(set(group)) == 4


@given(st.lists(st.integers(1, 6), min_size=15, max_size=40))
def test_no_group_is_cut(sizes):
    group = np.repeat(np.arange(len(sizes)), sizes)
    held = hold_out(group, names(len(group)), [{1}] * len(group))
    assert not set(group[held]) & set(group[~held])
    assert 0.1 <= held.mean() <= 0.3


def test_a_rare_class_is_on_both_sides_and_a_unique_one_stays_in_training():
    classes = [{1} for _ in range(60)]
    classes[7], classes[41], classes[20] = {2}, {2}, {3}
    held = hold_out(np.arange(60), names(60), classes)
    assert held[[7, 41]].sum() == 1
    assert not held[20]


def test_a_single_video_is_cut_once():
    assert hold_out(np.zeros(20, int), names(20), [{1}] * 20).tolist() == [False] * 17 + [True] * 3
