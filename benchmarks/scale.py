"""Both schedulers on one real control plane that holds a full cluster, and the engine alone on the same."""

import gc
import sys
import time
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import msgspec

from benchmarks import core, full_cluster, live, workloads
from benchmarks.live import CRANESCHED, KUBE_SCHEDULER, Result
from benchmarks.tables import print_table
from benchmarks.workloads import WORKLOADS, Workload
from cranesched.sandbox.control_plane import ControlPlane, control_plane
from testkit.core import convert
from testkit.live.proxy import Proxy

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_PODS = "/api/v1/namespaces/default/pods"
_DEADLINE_S = 600
_TURN = 100


def print_figures(runs: int) -> None:
    results: dict[str, list[Result]] = {CRANESCHED: [], KUBE_SCHEDULER: []}
    with control_plane() as plane:
        full_cluster.fill(plane)
        for _ in range(runs):
            for scheduler, found in results.items():
                found.append(_start_up(plane, scheduler))
                print(f"scale, {scheduler}: {live.cells(found[-1])}", file=sys.stderr, flush=True)
        relist_s, gap_s = _relist(plane)
    medians = {
        who: sorted(found, key=lambda one: one.first_binding_s)[runs // 2] for who, found in results.items()
    }
    live.print_results(
        (f"Plain pods, beside {full_cluster.PODS:,} running", who, one) for who, one in medians.items()
    )
    print(f"A relist of all pods took {relist_s:.0f} s, with at most {gap_s:.1f} s between renewals.\n")
    print_decision_costs()


def print_decision_costs() -> None:
    """Empty and full take short turns. The first decision builds the plugins' ledgers, so it stands apart."""
    running = [convert(full_cluster.running_pod(index)) for index in range(full_cluster.PODS)]
    running += [convert(full_cluster.replica_set(index)) for index in range(full_cluster.WORKLOADS)]

    def row(workload: Workload) -> list[str]:
        sides = [core.loaded_core(workload, full_cluster.NODES, own).placements() for own in ((), running)]
        gc.collect()
        _, first_s = (core.time_placements_s(placements, 1) for placements in sides)
        turns, totals_s = (workload.pods - 1) // _TURN, [0.0, 0.0]
        for turn in range(turns):
            # Whichever goes first fills the caches that the two share.
            for side in (turn % 2, 1 - turn % 2):
                totals_s[side] += core.time_placements_s(sides[side], _TURN)
        empty_us, full_us = (1e6 * total_s / (turns * _TURN) for total_s in totals_s)
        ratio = f"{full_us / empty_us:.0%}"
        return [workload.title, f"{empty_us:.0f}", f"{full_us:.0f}", ratio, f"{1e3 * first_s:.0f}"]

    print_table(
        ["A decision on 5,000 nodes", "Empty, µs", "Full, µs", "Full against empty", "The first on full, ms"],
        (row(WORKLOADS[name]) for name in core.WORKLOAD_NAMES),
    )


def _start_up(plane: ControlPlane, scheduler: str) -> Result:
    workload = replace(WORKLOADS["plain"], pods=1000)
    plane.api.create_all(workload.backlog())
    result = live.race(plane, scheduler, "plain", workload)
    for collection in (_PODS, "/api/v1/namespaces/default/events"):
        plane.api.request("DELETE", collection, {"gracePeriodSeconds": 0})
    return result


def _relist(plane: ControlPlane) -> tuple[float, float]:
    """How long it took, and the longest that the Lease went unrenewed. A proxy expires the watch of pods."""
    api, marks_s = plane.api, []

    def expire_once(method: str, path: str) -> int | None:
        is_watch_of_pods = (
            path.startswith("/api/v1/pods?") and "watch=true" in path and "%21%3DSucceeded" in path
        )
        if is_watch_of_pods and len(marks_s) < 2:
            marks_s.append(time.monotonic())
            return 410 if len(marks_s) == 1 else None
        return None

    with Proxy(plane).running() as proxy:
        scheduler = plane.start_cranesched(
            proxy.flag, "--scheduler-name=default-scheduler", "--leader-elect-resource-name=scale"
        )
        version = api.get(f"{_PODS}?limit=1")["metadata"]["resourceVersion"]
        api.create(workloads.pod("first", "first"))
        next(live.bindings(api, version, 1))
        proxy.fault = expire_once
        proxy.close_watches()
        renewals_s: list[float] = []
        for line in api.watch(_LEASES, fieldSelector="metadata.name=scale", timeoutSeconds=str(_DEADLINE_S)):
            lease = msgspec.json.decode(line)["object"]["spec"]
            renewals_s.append(datetime.fromisoformat(lease["renewTime"]).timestamp())
            if len(marks_s) == 2 and len(renewals_s) > 1:
                break
        if len(marks_s) < 2 or scheduler.popen.poll() is not None:
            raise RuntimeError(f"the scheduler did not come through its relist:\n{scheduler.log()[-2000:]}")
        scheduler.kill()
    return marks_s[1] - marks_s[0], max(later - earlier for earlier, later in pairwise(renewals_s))
