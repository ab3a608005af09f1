"""Our parsers on generated text: each agrees with a plainer reading, or refuses with its own error."""

import json
import math
from fractions import Fraction

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cranesched.api import documents, selectors, wire
from cranesched.api.errors import InputError
from cranesched.api.quantity import MAX_AMOUNT, MAX_NANOS, format_amount, parse_nanos, to_amount
from cranesched.api.settings import format_duration, parse_duration_s
from cranesched.plugins.hardware.api.index_lists import MAX_INDEX, format_indexes, parse_indexes
from cranesched.sources.changes.request import parse_add_nodes, parse_drain, parse_scale

seeded = settings(derandomize=True, deadline=None, database=None)

NUMBERS = st.from_regex(r"[0-9]{1,9}(\.[0-9]{0,12})?|\.[0-9]{1,12}", fullmatch=True)
SUFFIXES = {"": 1, "n": "1e-9", "u": "1e-6", "m": "1e-3", "k": "1e3", "M": "1e6", "E": "1e18", "E3": "1e3"}
SUFFIXES |= {"e-2": "1e-2", "Ki": 2**10, "Gi": 2**30, "Ei": 2**60}
UNITS = {"ns": "1e-9", "us": "1e-6", "µs": "1e-6", "ms": "1e-3", "s": 1, "m": 60, "h": 3600}
PIECES = [
    *"019.-+,=/ \n\t:#&*!|>'\"\\[]{}?%emsh\u0663²\x00\ufeff",
    "Gi",
    "<<",
    "---",
    "9" * 30,
    "a",
    "\\ud800",
]
SCRAPS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
TREES = st.recursive(
    st.none() | SCRAPS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab1 :", max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@seeded
@given(NUMBERS, st.sampled_from(list(SUFFIXES)))
def test_a_quantity_is_its_exact_value_rounded_up(number, suffix):
    exact = math.ceil(Fraction(number) * Fraction(SUFFIXES[suffix]) * 10**9)
    assert parse_nanos(number + suffix) == (min(exact, (2**63 - 1) * 10**9) if "i" in suffix else exact)


@seeded
@given(st.integers(0, 10**1200), st.integers(0, 1500), st.integers(-3000, 3000))
def test_a_long_quantity_is_exact_up_to_the_ceiling(whole, zeros, exponent):
    text = f"{whole}.{'0' * zeros}{whole}e{exponent}"
    assert parse_nanos(text) == min(math.ceil(Fraction(text) * 10**9), MAX_NANOS)


@seeded
@given(st.sampled_from(["cpu", "memory", "a.io/b"]), st.integers(0, 2**14), st.integers(0, 41))
def test_an_amount_reads_back(resource, digits, shift):
    amount = min(digits << shift, MAX_AMOUNT)
    assert to_amount(resource, parse_nanos(format_amount(resource, amount))) == amount


@seeded
@given(st.lists(st.tuples(NUMBERS, st.sampled_from(list(UNITS))), min_size=1, max_size=2))
@example([("999999999", "h")])
def test_a_duration_is_the_sum_of_its_parts_if_go_can_hold_it(parts):
    text = "".join(map("".join, parts))
    exact = sum(Fraction(number) * Fraction(UNITS[unit]) for number, unit in parts)
    if exact * 10**9 > 2**63:
        with pytest.raises(ValueError, match="at most 2562047h"):
            parse_duration_s(text)
    else:
        again = parse_duration_s(format_duration(parse_duration_s(text)))
        assert again == pytest.approx(float(exact), rel=1e-12, abs=1e-9)


@seeded
@given(st.lists(st.tuples(st.integers(0, MAX_INDEX - 9), st.integers(0, 9))))
def test_a_list_of_cpus_is_the_union_of_its_ranges_and_reads_back(ranges):
    union = sorted({first + step for first, more in ranges for step in range(more + 1)})
    assert parse_indexes(", ".join(f"{first}-{first + more}" for first, more in ranges)) == union
    assert parse_indexes(format_indexes(union)) == union


@seeded
@given(st.integers(0, 2**63 - 1), st.integers(-(2**64), 2**64), st.integers(0, 30))
def test_gt_and_lt_compare_64_bit_integers(bound, number, zeros):
    labels = {"size": f"{number:0{zeros}}"}
    for operator, expected in (("Gt", bound < number < 2**63), ("Lt", -(2**63) <= number < bound)):
        term = wire.NodeSelectorTerm(match_expressions=(wire.Expression("size", operator, (str(bound),)),))
        assert selectors.from_node_term(term).labels.matches(labels) == expected


@seeded
@given(TREES, st.sampled_from([json.dumps, yaml.safe_dump]))
def test_a_document_reads_back(tree, dump):
    document = {"first": tree, "again": tree}
    assert documents.parse(dump(document).encode(), source="f") == [document]


def _selector(text):
    for operator in ("In", "Gt", text):
        term = wire.NodeSelectorTerm(match_expressions=(wire.Expression(text, operator, (text,)),))
        selectors.from_node_term(term).labels.matches({text: text})


PARSERS = {
    **dict.fromkeys(
        (parse_nanos, parse_indexes, parse_scale, parse_drain, parse_add_nodes, _selector), InputError
    ),
    (lambda text: documents.parse(text.encode(), source="f")): InputError,
    parse_duration_s: ValueError,
}


@settings(seeded, max_examples=300)
@given(SCRAPS)
def test_any_text_is_read_or_refused_in_one_line(text):
    for parse, refusal in PARSERS.items():
        try:
            parse(text)
        except refusal as error:
            assert type(error) is refusal
            assert len(str(error).splitlines()) == 1
