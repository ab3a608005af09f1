import subprocess
import sys

import pytest

from cranesched.plugins.dra.cel import MAX_ITERATIONS, Program
from testkit import devices as d
from testkit.builders import node, pod
from testkit.core import Core, convert
from testkit.devices import ATTRIBUTE, CAPACITY

GPU = d.device("d0", "40Gi", model="A100", index=1, fast=True, cuda={"version": "12.4.0-rc.2+build7"})
TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"


def loops(depth, body="true"):
    return body if not depth else f"{TEN}.all(x{depth}, {loops(depth - 1, body)})"


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        (f'device.driver == "{d.DRIVER}" && {ATTRIBUTE}.fast', True),
        (f'{ATTRIBUTE}.model.lowerAscii() == "h100"', False),
        (f'{ATTRIBUTE}["in" + "dex"] == 1', True),
        (f"{ATTRIBUTE}.size() == 4", True),
        (f"cel.bind(gpu, {ATTRIBUTE}, gpu.index == 1 && gpu.?numa.orValue(7) == 7)", True),
        ('has(device.attributes["other.io"].model)', False),
        ('"other.io" in device.attributes && device.attributes["other.io"].model == "x"', False),
        (f'sets.contains(["A100", "H100"], [{ATTRIBUTE}.model])', True),
        (f'{CAPACITY}.memory == quantity("40960Mi")', True),
        (f'{CAPACITY}.memory.isGreaterThan(quantity("43G"))', False),
        (f'{CAPACITY}.memory.isLessThan(quantity("100Gi"))', True),
        ('quantity("1").sub(3).compareTo(quantity("-2")) == 0 && sign(quantity("-1m")) == -1', True),
        ('quantity("1500m").isInteger() || isQuantity("1GB")', False),
        ('quantity("1k").add(quantity("500m")).asApproximateFloat() == 1000.5', True),
        ('quantity("1e1002").asApproximateFloat() == double("inf")', True),
        ('quantity("-1e309").asApproximateFloat() == double("-inf")', True),
        ('quantity("-16Ei") == quantity("-9223372036854775807")', True),
        ('isQuantity(" 1 ") || isQuantity("- 1") || isQuantity("")', False),
        (f'{ATTRIBUTE}.cuda == semver("12.4.0-rc.2")', True),
        (f'{ATTRIBUTE}.cuda.isLessThan(semver("12.4.0-rc.10"))', True),
        (f'{ATTRIBUTE}.cuda.compareTo(semver("12.4.0")) == -1 && {ATTRIBUTE}.cuda.minor() == 4', True),
        ('semver("1.10.0").isGreaterThan(semver("1.9.0"))', True),
        ('!isSemver("v01.2") && semver("v01.2", true) == semver("1.2.0")', True),
        (f"{ATTRIBUTE}.numa == 0", 'Key not found in map : "numa"'),
        (f"{ATTRIBUTE}.index", "the result is int, not bool"),
        ('quantity("1500m").asInteger() == 1', "cannot convert value to integer"),
        ('quantity("lots") == quantity("1")', "'lots' is not a quantity such as 500m, 2 or 4Gi"),
        (f'{ATTRIBUTE}.cuda.isLessThan(quantity("1"))', "no such overload: expected a version"),
        (loops(4), "it runs for more than 10000 iterations"),
    ],
)
def test_what_a_selector_makes_of_a_device(expression, result):
    (device,) = convert(d.resource_slice("a", [GPU]))[1].devices
    assert Program(expression).run(device) == result


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        (f"{ATTRIBUTE}.numa == 0", "CEL runtime error on gpu.example.com/a/d0: Key not found"),
        (loops(4), "more than 10000 iterations"),
        ("device.driver ==", "CEL compile error"),
        ('url("https://x").getHost() == "x"', "undeclared reference to 'url'"),
    ],
)
def test_a_selector_that_fails_affects_only_its_pod_and_is_named(expression, problem):
    core = Core(node("a"), d.device_class(), d.resource_slice("a", 2))
    core.apply(*d.claimant("bad", d.option(1, "true", expression)), *d.claimant("good"), pod("plain"))
    core.run()
    assert core.placed == {"good": "a", "plain": "a"}
    assert core.causes["bad"] == "SchedulerError"
    assert core.messages["bad"].startswith(f"claim default/bad, request r0: selector #1 '{expression[:30]}")
    assert problem in core.messages["bad"]


def test_a_failing_selector_of_a_class_is_blamed_on_the_class():
    core = Core(
        node("a"), d.device_class("gpu", f"{ATTRIBUTE}.x"), d.resource_slice("a", 1), *d.claimant("p")
    )
    core.run()
    assert "request r0: class gpu: selector #0" in core.messages["p"]


def test_a_requests_selector_never_sees_a_device_of_another_class():
    other = d.resource_slice("nics", 1, driver="a.example.com", nodeName="a")
    core = Core(node("a"), d.device_class(), other, d.resource_slice("a", [GPU]))
    core.apply(*d.claimant("p", d.option("all", f"{ATTRIBUTE}.fast")))
    core.run()
    assert core.placed == {"p": "a"}


@pytest.fixture
def runs(monkeypatch):
    """The expression of each evaluation."""
    calls, run = [], Program.run
    monkeypatch.setattr(
        Program, "run", lambda self, device: calls.append(self.expression) or run(self, device)
    )
    return calls


def with_serial_numbers(nodes):
    core = Core(d.device_class())
    for name in (f"n{index:04}" for index in range(nodes)):
        devices = [d.device(f"d{index}", model="A100", uuid=f"{name}-{index}") for index in range(8)]
        core.apply(node(name), d.resource_slice(name, devices))
    return core


def test_devices_that_a_selector_cannot_tell_apart_share_one_evaluation(runs):
    core, selector = with_serial_numbers(20), f'{ATTRIBUTE}.model == "H100"'
    core.apply(*d.claimant("p", d.option(1, selector)))
    core.run()
    assert (core.placed, runs.count(selector)) == ({}, 1)


def test_a_costly_selector_is_cut_off_and_the_next_attempt_goes_on_from_there(runs):
    core, selector = with_serial_numbers(20), loops(3, f'{ATTRIBUTE}.uuid == "n0019-7"')
    core.apply(*d.claimant("costly", d.option(1, selector)), *d.claimant("other", d.option(1, "1 == 1")))
    core.run()
    assert "selector #0 '[0, 1, 2" in core.messages["costly"]
    assert "too costly" in core.messages["costly"]
    assert list(core.placed) == ["other"]
    assert runs.count(selector) < 160
    for _ in range(3):
        core.run(after_s=300)
    assert core.placed["costly"] == "n0019"
    assert runs.count(selector) <= 160


def test_a_cheap_selector_gets_through_a_large_cluster_without_waiting(monkeypatch):
    monkeypatch.setattr("cranesched.plugins.dra.allocator._SELECTOR_STEPS", 2000)
    core = with_serial_numbers(20)
    core.apply(*d.claimant("p", d.option(1, f'{ATTRIBUTE}.uuid == "n0019-7"')))
    assert len(core.run()) > 1
    assert core.placed == {"p": "n0019"}


def test_a_cluster_without_claims_loads_no_cel_and_builds_no_ledger():
    script = """
import sys
from cranesched.plugins.dra.state.claims import ClaimTracker
from testkit import builders as b
from testkit import devices as d
from testkit.core import Core

def loaded():
    return "cel_expr_python" in sys.modules, ClaimTracker in core.cluster._by_type

core = Core(b.node("a"), d.device_class(), d.resource_slice("a", 1), b.pod())
core.run()
assert (core.placed, loaded()) == ({"pod": "a"}, (False, False))
core.apply(*d.claimant("p", d.option(1, 'device.driver != ""')))
core.run()
assert loaded() == (True, True)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("made", ['"aaaa".split("")', "([1] + [2])"])
def test_a_loop_over_a_list_that_is_not_written_out_is_charged_the_most(made):
    expression = f"{made}.all(x, true)"
    assert (
        Program(expression).steps > len(expression) * MAX_ITERATIONS // 40 > Program("[1].all(x, true)").steps
    )
