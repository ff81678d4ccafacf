"""Parsing JSON, XML and YAML, within the limits and without expanding or running anything."""

import json
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from core.errors import UserError
from core.formats import limits

BAD_RECORD = (KeyError, TypeError, ValueError, OverflowError)  # what a wrong or absent value in a document raises
_CAPITAL_IN_TAG = re.compile("</[a-z_]*+[A-Z]")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))


def cause_of(error: Exception) -> str:
    return f'it has no "{error.args[0]}"' if isinstance(error, KeyError) else str(error)


def parse_json(text: str) -> Any:
    if text.count("[") + text.count("{") > limits.NESTING:
        limits.check_nesting(_json_depth(text))
    try:
        return json.loads(text)
    except ValueError as error:
        raise UserError(f"the file is not valid JSON: {error}") from None


def _json_depth(text: str) -> int:
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _ALL_BUT_MARKS), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def parse_xml(text: str) -> ElementTree.Element:
    """With every tag in lower case, and without its namespace."""
    if "<!ENTITY" in text or "<!ATTLIST" in text:
        raise UserError("the file declares XML entities or attributes, which are never expanded")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise UserError(f"the file is not valid XML: {error}") from None
    level, depth = [root], 2  # the elements that have children, and how deep those are
    while level:
        limits.check_nesting(depth)
        level, depth = [child for element in level for child in filter(len, element)], depth + 1
    if "xmlns" in text or _CAPITAL_IN_TAG.search(text):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()
    return root


def parse_yaml(text: str) -> Any:
    """Every value stays text, whatever its tag: a class called `no` or `007` keeps its name, and nothing is run."""
    try:
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.AliasEvent):
                raise UserError(f"the file has the YAML alias *{event.anchor}, and aliases are never expanded")
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            limits.check_nesting(depth)
        return yaml.load(text, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        raise UserError(f"the file is not valid YAML: {' '.join(str(error).split())}") from None
