"""Label selectors and node selector terms, compiled to hashable values."""

import re
from collections.abc import Iterable, Mapping
from typing import dataclass_transform

import msgspec

from cranesched.api import wire
from cranesched.api.errors import InputError, quote

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NODE_OPERATORS = (*_SET_OPERATORS, "Gt", "Lt")
_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")
_KEY_PREFIX = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")


@dataclass_transform(frozen_default=True)
class Value(msgspec.Struct, frozen=True, cache_hash=True):
    """An immutable value that is cheap to use as a key."""


class Requirement(Value):
    """One condition on a label: a key, an operator and values."""

    key: str
    operator: str
    values: frozenset[str] = frozenset()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value, or None for a missing label, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        (limit,) = self.values
        number, bound = _int64(value or ""), _int64(limit)
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound


class Selector(Value):
    """A label selector. All its requirements must hold, so with none it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @property
    def keys(self) -> list[str]:
        return [requirement.key for requirement in self.requirements]

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - a generator doubles the cost
            if not requirement.accepts(labels.get(requirement.key)):
                return False
        return True

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(tuple(dict.fromkeys(self.requirements + other.requirements)))


EVERYTHING = Selector()
NOTHING = Selector((Requirement("", "In"),))


class NodeTerm(Value):
    """Requirements on a node's labels and on its name."""

    labels: Selector
    name: tuple[Requirement, ...] = ()


NO_NODE = NodeTerm(NOTHING)


def from_labels(labels: Mapping[str, str]) -> Selector:
    return Selector(tuple(Requirement(key, "In", frozenset((labels[key],))) for key in sorted(labels)))


def from_label_selector(selector: wire.LabelSelector | None) -> Selector:
    if selector is None:
        return NOTHING
    return from_labels(selector.match_labels) & _from_expressions(selector.match_expressions, _SET_OPERATORS)


def from_label_keys(keys: Iterable[str], labels: Mapping[str, str]) -> Selector:
    """What `matchLabelKeys` adds to a selector, for a pod with these labels."""
    return Selector(tuple(Requirement(key, "In", frozenset((labels[key],))) for key in keys if key in labels))


def from_node_term(term: wire.NodeSelectorTerm) -> NodeTerm:
    if not term.match_expressions and not term.match_fields:
        return NO_NODE
    for index, field in enumerate(term.match_fields):
        if field.key != "metadata.name" or field.operator not in ("In", "NotIn") or len(field.values) != 1:
            raise InputError(f"matchFields[{index}]: must be metadata.name, In or NotIn, and one value")
    name = tuple(
        Requirement(field.key, field.operator, frozenset(field.values)) for field in term.match_fields
    )
    return NodeTerm(_from_expressions(term.match_expressions, _NODE_OPERATORS), name)


def _from_expressions(expressions: Iterable[wire.Expression], operators: tuple[str, ...]) -> Selector:
    requirements = []
    for index, expression in enumerate(expressions):
        if fault := expression_fault(expression, operators):
            raise InputError(f"matchExpressions[{index}].{fault}")
        requirements.append(Requirement(expression.key, expression.operator, frozenset(expression.values)))
    return Selector(tuple(requirements))


def is_label_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    return bool(name and _LABEL_VALUE.fullmatch(name) and (not slash or _KEY_PREFIX.fullmatch(prefix)))


def expression_fault(expression: wire.Expression, operators: tuple[str, ...] = _NODE_OPERATORS) -> str | None:
    operator, values = expression.operator, expression.values
    if operator not in operators:
        return f"operator: {quote(operator)} is not one of {', '.join(operators)}"
    if operator in ("In", "NotIn") and not values:
        return f"values: {operator} needs at least one value"
    if operator in ("Exists", "DoesNotExist") and values:
        return f"values: {operator} takes no values"
    if operator in ("Gt", "Lt") and (len(values) != 1 or _int64(values[0]) is None):
        return f"values: {operator} needs exactly one integer"
    for value in values:
        if not _LABEL_VALUE.fullmatch(value):
            return f"values: {quote(value)} is not a valid label value"
    return None


def _int64(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    if match is None:
        return None
    number = int(match[1] + match[2])
    return number if -(2**63) <= number < 2**63 else None
