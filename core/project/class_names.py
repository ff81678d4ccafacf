"""Pointing out classes whose names probably mean one thing."""

import difflib
import re
from collections.abc import Mapping

# Public datasets of the seabed use both names.
_SYNONYMS = {"echinus": "urchin", "holothurian": "cucumber", "starfish": "star", "asteroidea": "star"}
_ALIKE = 0.88
_MOST_COMPARED_BY_SPELLING = 300  # that work grows with the square


def _plain(name: str) -> str:
    letters = re.sub(r"[\W_]", "", name.casefold()) or name
    return _SYNONYMS.get(letters) or re.sub(r"^sea(?=urchin|cucumber|star)|(?<=sh|ch)es$|(?<=\w\w[^s])s$", "", letters)


def near_twins(boxes_by_name: Mapping[str, int]) -> dict[str, str]:
    """Each name that is like a commoner one, and that one."""
    commoner: dict[str, str] = {}
    twins = {}
    for name in sorted(boxes_by_name, key=lambda name: -boxes_by_name[name]):
        plain = _plain(name)
        few = len(boxes_by_name) <= _MOST_COMPARED_BY_SPELLING
        spelt = difflib.get_close_matches(plain[:60], commoner, 1, _ALIKE) if few and plain.isalpha() else []
        if twin := next((commoner[each] for each in (plain, *spelt) if each in commoner), None):
            twins[name] = twin
        else:
            commoner[plain] = name
    return twins
