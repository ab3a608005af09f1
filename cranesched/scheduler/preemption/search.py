"""Finds the node where preemption costs least.

kube-scheduler runs a trial on a random tenth of the nodes. Here a kernel ranks them all, and one trial
usually confirms the winner.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from cranesched.api.pod import Pod
from cranesched.api.shape import SYSTEM_PRIORITY
from cranesched.cache.cluster import Cluster
from cranesched.cache.reservations import Nominations
from cranesched.framework.options import CycleOptions
from cranesched.framework.victim_rules import VictimRules
from cranesched.kernels.arrays import Rows
from cranesched.kernels.victims import NEVER
from cranesched.plugins.quota.manager import QuotaManager
from cranesched.plugins.quota.victim_rules import QuotaVictimRules
from cranesched.scheduler.compiled_plugins import CompiledPlugins, FilterResult, tally, unavailable
from cranesched.scheduler.extenders.preemption import process_preemption
from cranesched.scheduler.preemption.candidates import NO_VICTIMS, CandidateRanker, Ranking
from cranesched.scheduler.preemption.victims import Candidate, VictimSelector

_NOT_HELPFUL = "Preemption is not helpful for scheduling"
MAX_TRIALS = 500
# A gang runs a search for each member, so each one settles sooner.
_ENOUGH_FOR_A_MEMBER = 8


class NoPreemption(NamedTuple):
    why: str
    # The terminating pods on its nominated node, if it only has to wait for them.
    awaited: tuple[Pod, ...] = ()


class PreemptionSearch:
    def __init__(self, cluster: Cluster, nominations: Nominations, accounts: QuotaManager) -> None:
        self._cluster = cluster
        self._nominations = nominations
        self._accounts = accounts
        self._shortlist = CandidateRanker(cluster, nominations)

    def run(
        self, pod: Pod, plan: CompiledPlugins, screening: FilterResult, attempt: CycleOptions
    ) -> Candidate | NoPreemption:
        """Changes nothing. `screening` is how the nodes in question rejected the pod."""
        if pod.shape.spec.preemption_policy == "Never" and not attempt.ignore_priority:
            return NoPreemption("not eligible due to preemptionPolicy=Never.")
        nodes, nominations, rows = self._cluster.nodes, self._nominations, screening.resolvable()
        rights = self._rights(pod, rows, attempt)
        trials = VictimSelector(self._cluster, nominations, plan, pod, rights, attempt.now_s)
        row = nodes.row_of.get(nominations.node_of(pod.uid))
        if row is not None and row in rows and (awaited := trials.awaited(row)):
            return NoPreemption("not eligible due to a terminating pod on the nominated node.", awaited)

        reasons = Counter({_NOT_HELPFUL: len(nodes) - len(rows)})
        session = attempt.session if plan.extenders else None
        if session:  # Our filters already pass there, so they would find no victim to name.
            is_refused = nodes.named(session.refused_nodes(pod, attempt.vacated))[rows]
            reasons[NO_VICTIMS] += int(is_refused.sum())
            rows = rows[~is_refused]
        with nominations.suspended([pod.uid]):  # The estimates must not hold the pod's own room against it.
            ranking = self._shortlist.rank(plan, rights, rows, int(attempt.now_s), reasons)
        settings = plan.profile.preemption
        enough = (
            settings.candidates(len(rows)) if settings and attempt.demand is None else _ENOUGH_FOR_A_MEMBER
        )
        if ranking and session and not attempt.ignore_priority and session.vets_victims(pod):
            in_order = {nodes[row].name: row for row in _within_limit(ranking.rows.tolist(), attempt.number)}
            best = process_preemption(pod, session, in_order, trials, reasons)
        else:
            best = ranking and _cheapest(ranking, trials, enough, attempt.number, reasons)
        return best or NoPreemption(unavailable(len(nodes), tally(+reasons)))

    def _rights(self, pod: Pod, rows: Rows, attempt: CycleOptions) -> VictimRules:
        if attempt.ignore_priority:
            return VictimRules(NEVER)
        if self._accounts.tree is None or pod.shape.priority >= SYSTEM_PRIORITY or not len(rows):
            return VictimRules(pod.shape.priority)
        rights = QuotaVictimRules(
            self._cluster, self._accounts, self._nominations, pod, attempt.demand or pod.requests
        )
        rights.narrow_to(rows)
        return rights


def _cheapest(
    ranking: Ranking, trials: VictimSelector, enough: int, attempt: int, reasons: Counter[str]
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
            if isinstance(outcome, FilterResult):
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
