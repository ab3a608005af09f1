"""Finds the node where preemption costs least.

kube-scheduler runs a trial on a random tenth of the nodes. Here a kernel ranks them all, and one trial
usually confirms the winner.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from cranesched.engine.plan import Plan, Screening, tally, unavailable
from cranesched.engine.preemption.nominations import Nominations
from cranesched.engine.preemption.shortlist import Ranking, Shortlist
from cranesched.engine.preemption.trial import Candidate, NodeTrials
from cranesched.model.pod import Pod
from cranesched.plugins.default_preemption import DefaultPreemption
from cranesched.state.cluster import Cluster

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
MAX_TRIALS = 500


class NoPreemption(NamedTuple):
    why: str
    keeps_nomination: bool = False


class Search:
    def __init__(self, cluster: Cluster, nominations: Nominations) -> None:
        self._cluster = cluster
        self._nominations = nominations
        self._shortlist = Shortlist(cluster, nominations)

    def run(
        self,
        pod: Pod,
        plan: Plan,
        screening: Screening,
        settings: DefaultPreemption,
        now_s: float,
        attempt: int,
    ) -> Candidate | NoPreemption:
        """Changes nothing. `screening` is how the nodes in question rejected the pod."""
        if pod.shape.spec.preemption_policy == "Never":
            return NoPreemption("not eligible due to preemptionPolicy=Never.")
        nodes, nominations = self._cluster.nodes, self._nominations
        trials = NodeTrials(self._cluster, nominations, plan, pod, now_s)
        rows = screening.resolvable()
        nominee = nominations.get(pod.uid)
        if (
            nominee
            and (row := nodes.row_of.get(nominee.node_name)) is not None
            and row in rows
            and trials.waiting_suffices(row)
        ):
            return NoPreemption("not eligible due to a terminating pod on the nominated node.", True)

        reasons = Counter({_NOT_HELPFUL: len(nodes) - len(rows)})
        nominations.drop(pod.uid)  # The estimates must not hold the pod's own room against it.
        try:
            ranking = self._shortlist.rank(plan, pod.shape.priority, rows, int(now_s), reasons)
        finally:
            if nominee:
                nominations.put(nominee)
        best = ranking and _cheapest(ranking, trials, settings.candidates(len(rows)), attempt, reasons)
        return best or NoPreemption(unavailable(len(nodes), tally(+reasons)))


def _cheapest(
    ranking: Ranking, trials: NodeTrials, enough: int, attempt: int, reasons: Counter[str]
) -> Candidate | None:
    exact, rough = np.flatnonzero(~ranking.is_rough), np.flatnonzero(ranking.is_rough)
    best: Candidate | None = None
    for places, is_exact in ((exact, True), (rough, False)):
        found = 0
        for place in _within_limit(places.tolist(), attempt):
            if best and (tuple(ranking.costs[place]) >= best.cost if is_exact else not best.victims):
                break
            if best and found >= enough and not best.cost.violations:
                break
            outcome = trials.run(int(ranking.rows[place]))
            if isinstance(outcome, Screening):
                reasons += outcome.reason_counts()
            else:
                found += 1
                best = outcome if best is None or outcome.cost < best.cost else best
    return best


def _within_limit(places: list[int], attempt: int) -> list[int]:
    """The most promising, and a share of the rest that moves on with each attempt."""
    if len(places) <= MAX_TRIALS:
        return places
    half = MAX_TRIALS // 2
    start = half + (attempt - 1) % -(-(len(places) - half) // half) * half
    return places[:half] + places[start : start + half]
