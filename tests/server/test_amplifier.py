"""The webhook's rule, on a node with 4 CPUs and 8Gi."""

import copy
import json

import msgspec
import pytest

from cranesched.plugins.load.io.amplifier import amplifying_patch
from testkit.builders import node, pod
from testkit.core import Core
from testkit.load import RATIO, RECORD, annotated
from testkit.service import admitted

MACHINE = node("a")


def stored(ratio="2"):
    return admitted(annotated(MACHINE, {RATIO: ratio}), MACHINE, None)


def with_ratio(found, ratio):
    return annotated(found, found["metadata"]["annotations"] | {RATIO: ratio})


def cpu(found):
    return found["status"]["allocatable"]["cpu"]


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [("2", "8"), ("1.25", "5"), ("1.001", "4004m"), ("99", "40"), ("0.5", "4"), ("NaN", "4"), ("two", "4")],
)
def test_only_allocatable_and_the_record_change(ratio, expected):
    found = stored(ratio)
    assert found["status"] == MACHINE["status"] | {
        "allocatable": MACHINE["status"]["allocatable"] | {"cpu": expected}
    }
    assert set(found["metadata"]["annotations"]) == ({RATIO} if expected == "4" else {RATIO, RECORD})


def test_the_kubelets_update_and_any_other_give_the_same_node():
    first = stored()
    assert admitted(first, first, None) == first
    assert admitted(first | {"status": MACHINE["status"]}, first, None) == first


def test_a_machine_that_changes_size_is_amplified_from_its_new_size():
    first = stored()
    assert cpu(admitted(first | {"status": node("a", "6")["status"]}, first, None)) == "12"


@pytest.mark.parametrize(("requested", "expected"), [("7", "7"), ("4500m", "4500m"), ("1", "4"), ("9", "8")])
def test_allocatable_falls_no_further_than_what_is_requested(requested, expected):
    lowered = with_ratio(stored(), "1")
    cluster = Core(lowered, pod("tenant", requested, on="a")).cluster
    found = admitted(lowered, lowered, cluster)
    assert (cpu(found), RECORD in found["metadata"]["annotations"]) == (expected, expected != "4")


@pytest.mark.parametrize("view", [None, "2"])
def test_it_does_not_fall_while_the_scheduler_may_not_know_all_pods_or_the_new_ratio(view):
    lowered = with_ratio(stored(), "1")
    assert cpu(admitted(lowered, lowered, view and Core(stored(view)).cluster)) == "8"


@pytest.mark.parametrize("annotations", [{}, {"node.koordinator.sh/raw-allocatable": '{"cpu":"4"}'}])
def test_a_figure_is_never_amplified_twice(annotations):
    """Its record is lost, or it is Koordinator's."""
    found = annotated(stored(), {RATIO: "2"} | annotations)
    assert admitted(found, found, None) == found


@pytest.mark.parametrize("figure", ["lots", [], None])
def test_a_node_that_cannot_be_read_is_left_alone(figure):
    broken = copy.deepcopy(annotated(MACHINE, {RATIO: "2"}))
    broken["status"]["allocatable"]["cpu"] = figure
    raw = msgspec.Raw(json.dumps(broken).encode())
    assert amplifying_patch(raw, raw, None) == []
