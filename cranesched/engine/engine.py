"""The scheduler's core: it is told what changes, and asked for the next decision."""

from collections.abc import Sequence
from typing import Any

from cranesched.engine.cycle import Cycle, Nominated
from cranesched.engine.decisions import (
    SCHEDULER_ERROR,
    UNSCHEDULABLE,
    Decision,
    Placement,
    Rejection,
    Skip,
    Verdict,
)
from cranesched.engine.preemption.nominations import PATIENCE_S, Nominations
from cranesched.engine.profile import Profile, build_profiles
from cranesched.engine.queue import Entry, Queue
from cranesched.model import kinds
from cranesched.model.config import Config
from cranesched.model.kinds import Kind, Ref
from cranesched.model.pod import Pod
from cranesched.plugins.base import AnyPlugin, Point, Refusal
from cranesched.plugins.registry import PLUGINS
from cranesched.state.cluster import Cluster


class Engine:
    def __init__(
        self, config: Config, *, plugins: Sequence[type[AnyPlugin]] = PLUGINS, serves_any_name: bool = False
    ) -> None:
        """With `serves_any_name`, a pod that names another scheduler gets the first profile."""
        self.cluster = Cluster()
        self.profiles = build_profiles(config, self.cluster, plugins)
        self.nominations = Nominations(self.cluster)
        self.cycle = Cycle(self.cluster, self.nominations)
        self.queue = Queue(
            initial_backoff_s=config.pod_initial_backoff_seconds, max_backoff_s=config.pod_max_backoff_seconds
        )
        self._fallback = next(iter(self.profiles.values())) if serves_any_name else None
        # Pods with a node reserved that have not been seen bound, as last seen.
        self._assumed: dict[str, Entry] = {}

    def watched_kinds(self) -> list[Kind]:
        in_use = (
            plugin
            for profile in self.profiles.values()
            for point in (Point.PRE_FILTER, Point.FILTER, Point.POST_FILTER, Point.SCORE, Point.RESERVE)
            for plugin in profile.at[point]
        )
        return list(dict.fromkeys((*kinds.ALWAYS_WATCHED, *(kind for p in in_use for kind in p.reads))))

    def profile_of(self, pod: Pod) -> Profile | None:
        return self.profiles.get(pod.shape.spec.scheduler_name, self._fallback)

    def waiting_pod(self, uid: str) -> Pod | None:
        """The latest version of a pod that is in the queue."""
        entry = self.queue.get(uid)
        return entry.pod if entry else None

    @property
    def assumed_count(self) -> int:
        return len(self._assumed)

    def is_assumed(self, uid: str) -> bool:
        return uid in self._assumed

    def observe(self, ref: Ref, value: Any | None, now_s: float) -> None:
        """An object was added or changed, or with None, deleted."""
        if ref.kind is kinds.POD:
            changed = self._forget_pod(ref.uid) if value is None else self._observe_pod(value, now_s)
        elif ref.kind is kinds.NODE:
            changed = self.cluster.remove_node(ref.name) if value is None else self.cluster.put_node(value)
        else:
            changed = self.cluster.put_object(ref, value)
        if changed:
            self.queue.wake()

    def decide(self, now_s: float) -> Decision | None:
        """None means that no pod is due before `queue.next_due_s()` or the next change."""
        entry = self.queue.head(now_s)
        if entry is None:
            return None
        pod = entry.pod
        profile = self.profile_of(pod)
        assert profile
        if pod.terminating:
            self.queue.remove(pod.uid)
            return Skip(pod, profile.name)
        entry.attempts += 1
        if verdict := self.queue.join_siblings(entry):
            return Rejection((pod,), profile.name, verdict)
        try:
            outcome = self.cycle.run(pod, profile, now_s, entry.attempts)
        except Exception as defect:  # One pod that trips a defect must not stop all the others.
            refusal = Refusal(f"internal error: {defect!r}", is_error=True)
            return self._reject(entry, profile, refusal, now_s, defect)
        if isinstance(outcome, Refusal):
            return self._reject(entry, profile, outcome, now_s)
        if isinstance(outcome, Nominated):
            return self._nominate(entry, profile, outcome, now_s)
        self.nominations.drop(pod.uid)
        self.queue.placed(entry)
        self._assumed[pod.uid] = entry
        self.queue.wake()
        return Placement(
            outcome.pod, profile.name, outcome.steps, outcome.serialised, entry.attempts, entry.queued_at_s
        )

    def undo(self, placement: Placement, message: str, now_s: float) -> Rejection | None:
        """The placement is known to have failed. The pod is tried again after its backoff."""
        entry = self._assumed.pop(placement.pod.uid, None)
        if entry is None:
            return None
        self.cluster.remove_pod(entry.pod.uid)
        verdict = Verdict(SCHEDULER_ERROR, message)
        pods = self.queue.park(entry, verdict, now_s, alone=True)
        self.queue.wake()
        return Rejection(pods, placement.profile, verdict)

    def spare(self, victim: Pod) -> None:
        """The victim was not evicted after all. Those who counted on its room think again after a backoff."""
        self.nominations.spare(victim)
        self.queue.wake()

    def _reject(
        self, entry: Entry, profile: Profile, refusal: Refusal, now_s: float, defect: Exception | None = None
    ) -> Rejection:
        if self.nominations.drop(entry.pod.uid):
            self.queue.wake()
        verdict = Verdict(SCHEDULER_ERROR if refusal.is_error else UNSCHEDULABLE, refusal.message)
        pods = self.queue.park(entry, verdict, now_s, alone=refusal.particular, retry_at_s=refusal.retry_at_s)
        return Rejection(pods, profile.name, verdict, exception=defect)

    def _nominate(self, entry: Entry, profile: Profile, outcome: Nominated, now_s: float) -> Rejection:
        pod, node_name = entry.pod, outcome.node_name
        if self.nominations.node_of(pod.uid) != node_name or outcome.victims:
            for rival in self.nominations.on(node_name):
                if rival.shape.priority < pod.shape.priority:
                    self.queue.hurry(rival.uid)
            self.nominations.put(pod, node_name)
            self.queue.wake()
        for victim in outcome.victims:
            self.nominations.doom(victim)
        verdict = Verdict(UNSCHEDULABLE, outcome.message, node_name)
        # By then a victim that will not go counts as stuck, and another node can be chosen.
        pods = self.queue.park(entry, verdict, now_s, alone=True, retry_at_s=now_s + PATIENCE_S)
        return Rejection(pods, profile.name, verdict, tuple(v for v in outcome.victims if not v.terminating))

    def _observe_pod(self, pod: Pod, now_s: float) -> bool:
        """Returns whether other pods could now fare differently."""
        if pod.node_name:
            self.queue.remove(pod.uid)
            self._assumed.pop(pod.uid, None)
            return self.nominations.drop(pod.uid) | self._account(pod)
        if entry := self._assumed.get(pod.uid):
            entry.pod = pod
            return self._account(pod.on_node(self.cluster.pods[pod.uid].node_name))
        if profile := self.profile_of(pod):
            gated = not all(plugin.admits(pod) for plugin in profile.at[Point.PRE_ENQUEUE])
            self.queue.put(pod, now_s, gated=gated)
        # The status tells of an earlier leader's nominations and another scheduler's. Ours run ahead of it.
        entry = self.queue.get(pod.uid)
        nominated = self.nominations.node_of(pod.uid) if entry and entry.attempts else pod.nominated_node_name
        freed = self.nominations.put(pod, "" if pod.terminating else nominated)
        # Only a restored etcd can take a pod off its node.
        return self.cluster.remove_pod(pod.uid) is not None or freed

    def _account(self, pod: Pod) -> bool:
        known = self.cluster.pods.get(pod.uid)
        unchanged = known is not None and known.occupies_like(pod)
        if not (
            unchanged and known and (known.started_at_s, known.gone_by_s) == (pod.started_at_s, pod.gone_by_s)
        ):
            self.cluster.add_pod(pod)
        return not unchanged

    def _forget_pod(self, uid: str) -> bool:
        self.queue.remove(uid)
        self._assumed.pop(uid, None)
        freed = self.nominations.forget(uid)
        if (pod := self.cluster.remove_pod(uid)) is None:
            return freed
        for nominee in self.nominations.on(pod.node_name):
            self.queue.hurry(nominee.uid)
        return True
