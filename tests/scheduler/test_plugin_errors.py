"""Whatever a plugin raises, in any hook, only the job that it was asked about is affected."""

from typing import Annotated

import numpy as np
import pytest
from pydantic import Field

from cranesched.explain.explainer import explain
from cranesched.explain.main_reason import diagnose
from cranesched.framework import Filter, InputError, Plugin, Rank, Reason, Settings, Tracker
from cranesched.framework.observers import all_statuses
from cranesched.framework.rules import Allocator
from cranesched.plugins.registry import PLUGINS
from testkit.builders import node, pod, with_args
from testkit.core import Core, convert
from testkit.gangs import gang, slots

BAD = {"bad": "true"}
# While these raise, the job cannot be placed.
DECIDING = [
    "pre_enqueue", "admit", "tier_policy", "tolerations", "pre_filter", "filter", "check", "rank", "figures",
    "score", "scorer", "choose", "confirm", "reserve", "permit", "add",
]  # fmt: skip
OTHERS = ["unit_key", "remove", "pod_changed", "object_changed", "committed", "refresh", "tick", "statuses"]


class Faults:
    def __init__(self, hook):
        self.hook, self.count = hook, 0

    def at(self, hook, shape=None, result=None):
        if hook == self.hook and (shape is None or "bad" in shape.labels):
            self.count += 1
            raise RuntimeError(hook)
        return result


def faulty_core(hook, *manifests):
    faults = Faults(hook)
    at = faults.at

    class Counter(Tracker):
        def add(self, pod, row):
            at("add", pod.shape)

        def remove(self, pod, row):
            at("remove", pod.shape)

    def of_shape(name):
        return lambda self, shape: at(name, shape)

    def of_unit(name, result=None):
        return lambda self, unit, *_: at(name, unit.pods[0].shape, result)

    def of_pod(name, result=None):
        return lambda self, pod, *_: at(name, pod.shape, result)

    def of_nothing(name, result=None):
        return lambda self, *_: at(name, None, result)

    class Faulty(Plugin):
        name = "Faulty"
        pre_enqueue, reserve, permit = of_pod("pre_enqueue", True), of_pod("reserve"), of_pod("permit")
        admit, post_filter, committed = of_unit("admit"), of_unit("post_filter"), of_unit("committed")
        tier_policy, pre_filter = of_shape("tier_policy"), of_shape("pre_filter")
        refresh, tick, statuses = of_nothing("refresh"), of_nothing("tick"), of_nothing("statuses", {})
        object_changed, node_groups = of_nothing("object_changed", False), of_nothing("node_groups", ())

        def __init__(self, handle, args):
            super().__init__(handle, args)
            self.cluster.tracker(Counter)

        def unit_key(self, unit):
            return at("unit_key", unit.pods[0].shape, (-unit.priority,))

        def tolerations(self, shape):
            return at("tolerations", shape, ())

        def filter(self, shape):
            allocator = Allocator(lambda pod, row: at("choose", shape, pod), lambda pod: at("confirm", shape))
            rule = Filter((Reason("never"),), lambda rows: at("check", shape), allocator=allocator)
            return at("filter", shape, rule)

        def rank(self, shape):
            return at("rank", shape, Rank(lambda rows: at("figures", shape, np.zeros(len(rows)))))

        def score(self, shape):
            return at("score", shape, lambda rows, weight, totals: at("scorer", shape))

        def pod_changed(self, event, now_s):
            return at("pod_changed", (event.pod or event.was_placed).shape, False)

    core = Core(plugins=(*PLUGINS, Faulty))
    core.expects_defects = True
    core.apply(*manifests)
    return core, faults


JOBS = {"a pod": [pod("bad-0", "1", labels=BAD)], "a gang": gang("bad", 2, labels=BAD)}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("hook", DECIDING)
def test_the_job_waits_and_holds_nothing_until_the_plugin_recovers(hook, job):
    core, faults = faulty_core(hook, *slots(3), *JOBS[job])
    core.settle()
    assert f"internal error: RuntimeError('{hook}')" in core.messages["bad-0"]
    assert core.causes["bad-0"] == "SchedulerError"
    assert (core.cluster.pods, core.engine.queue_stats().assumed) == ({}, 0)
    assert explain(core.engine, convert(JOBS[job][0])[1], core.now_s).summary

    core.apply(pod("good", "1"), *gang("fine", 2))
    assert core.settle().counts() == {"good": 1, "fine": 2}

    faults.hook = None
    core.apply(node("more", "2"))
    assert core.settle().counts()["bad"] == len(JOBS[job])


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("hook", [hook for hook in DECIDING if hook != "confirm"])
def test_the_dashboard_and_explain_give_the_error_as_the_reason(hook, job):
    core, _ = faulty_core(hook, *slots(3), *JOBS[job])
    core.settle()
    waiting = convert(JOBS[job][0])[1]
    reason = diagnose(core.engine, waiting, core.now_s)
    cause = explain(core.engine, waiting, core.now_s).causes[0]
    for found in (reason, cause):
        assert found.code == "InternalError"
        assert f"RuntimeError('{hook}')" in found.text
    assert core.cluster.pods == {}


def test_the_dashboard_survives_a_filter_that_raises_only_after_the_attempt():
    divisors = iter([1, 0])

    class Faulty(Plugin):
        name = "Faulty"

        def filter(self, shape):
            return Filter((Reason("no"),), lambda rows: np.full(len(rows), 1 // next(divisors), np.uint32))

    core = Core(node("n"), pod(), plugins=(*PLUGINS, Faulty))
    reason = diagnose(core.engine, convert(pod())[1], core.now_s)
    assert (reason.code, "ZeroDivisionError" in reason.text) == ("InternalError", True)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("hook", OTHERS)
def test_an_observer_that_raises_is_logged_and_stops_nothing(hook, job):
    core, faults = faulty_core(hook, *slots(3), *JOBS[job], pod("good", "1"))
    assert core.settle().counts() == {"bad": len(JOBS[job]), "good": 1}
    core.remove(*(manifest["metadata"]["name"] for manifest in JOBS[job]))
    core.apply(*gang("fine", 2))
    core.step(120)
    assert core.settle().counts() == {"good": 1, "fine": 2}
    list(all_statuses(core.engine))
    assert faults.count
    assert {str(defect) for defect in core.cluster.defects} == {hook}


def test_an_error_after_filtering_evicts_nobody_and_keeps_no_room():
    core, _ = faulty_core("post_filter", node("n", "2"), pod("bad-0", "3", labels=BAD), pod("good", "2"))
    assert core.settle().counts() == {"good": 1}
    assert "internal error" in core.messages["bad-0"]


@pytest.mark.parametrize("hook", ["filter", "check", "choose", "add", "remove", "tolerations"])
def test_an_error_while_reserving_for_a_lost_member_costs_only_that_reservation(hook):
    core, faults = faulty_core(None, *slots(2), *gang("bad", 2, labels=BAD))
    assert core.settle().counts() == {"bad": 2}
    faults.hook = hook
    core.apply(node("tiny", "100m"))
    core.remove("bad-1")
    core.apply(pod("good", "1"))
    core.step()
    core.step(120)
    assert core.settle().counts() == {"bad": 1, "good": 1}
    assert faults.count


@pytest.mark.parametrize("hook", ["check", "choose", "add"])
def test_a_preemptor_whose_plugin_raises_evicts_nobody(hook):
    core, faults = faulty_core(
        hook, node("n", "1"), pod("low", "1", on="n"), pod("bad-0", "1", labels=BAD, priority=9)
    )
    assert (core.settle().counts(), core.evicted) == ({"low": 1}, [])
    assert faults.count


@pytest.mark.parametrize(
    "hook",
    ["pre_filter", "filter", "rank", "score", "tolerations", "tier_policy", "admit", "reserve", "permit"],
)
def test_a_hook_that_returns_the_wrong_type_fails_only_its_job(hook):
    def wrong(self, subject, *_):
        shape = subject.pods[0].shape if hook == "admit" else getattr(subject, "shape", subject)
        return True if "bad" in shape.labels else () if hook == "tolerations" else None

    plugin = type("Wrong", (Plugin,), {"name": "Wrong", hook: wrong, "node_groups": lambda self: ()})
    core = Core(*slots(2), pod("bad", labels=BAD), pod("good"), plugins=(*PLUGINS, plugin))
    assert core.settle().counts() == {"good": 1}
    assert "internal error" in core.messages["bad"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"most": 9}, "most: must be at most 5, not 9"),
        ({"sizes": [0]}, r"sizes\[0\]: must be at least 1, not 0"),
    ],
)
def test_an_argument_beyond_any_kind_of_bound_gets_a_message(args, message):
    class Args(Settings):
        most: Annotated[int, Field(le=5)] = 0
        sizes: tuple[Annotated[int, Field(ge=1)], ...] = ()

    class Bounded(Plugin):
        name, args_type = "Bounded", Args

    with pytest.raises(InputError, match=message):
        Core(profile=with_args(Bounded=args), plugins=(*PLUGINS, Bounded))


@pytest.mark.parametrize(
    "mask", [np.zeros(99, np.uint32), np.zeros(2, np.bool_)], ids=["too long", "booleans"]
)
def test_a_mask_that_does_not_match_the_rows_is_an_error_that_names_its_plugin(mask):
    class Careless(Plugin):
        name = "Careless"

        def filter(self, shape):
            return Filter((Reason("never"),), lambda rows: mask)

    core = Core(*slots(2), pod(), plugins=(*PLUGINS, Careless)).settle()
    assert "the filter of Careless must return one uint32 for each" in core.messages["pod"]
