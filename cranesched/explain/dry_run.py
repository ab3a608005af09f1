"""Runs a pod through the real cycle, or its gang through the real trial, and keeps nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cranesched.api.pod import Pod
from cranesched.framework.advice.base import FailureReason
from cranesched.framework.options import CycleOptions, NodeSubset
from cranesched.framework.plugin import AnyPlugin, Diagnosis, ExtensionPoint
from cranesched.plugins.gang.units import Muster
from cranesched.plugins.quota.manager import QUOTA_EXCEEDED
from cranesched.scheduler.compiled_plugins import CompiledPlugins, rules_of
from cranesched.scheduler.cycle import Nominated, Outcome
from cranesched.scheduler.engine import Engine
from cranesched.scheduler.extenders.session import ExtenderSession
from cranesched.scheduler.profiles import Profile
from cranesched.scheduler.propose import worded


@dataclass(slots=True)
class DryRunResult:
    """How an attempt without preemption ends."""

    # The pod that gets no node. In a gang that may be another member.
    pod: Pod
    plan: CompiledPlugins
    # Set if there is none such.
    node: str = ""
    message: str = ""
    # What has to be cleared before any node counts.
    blockers: list[FailureReason] = field(default_factory=list)
    # Set if only part of its gang fits.
    shortage_of_seats: FailureReason | None = None
    # How many pods were tried.
    steps: int = 1

    @property
    def succeeded(self) -> bool:
        return bool(self.node)


class PreemptionResult(NamedTuple):
    node: str
    victims: tuple[Pod, ...]
    leaving: tuple[Pod, ...]


class DryRun:
    def __init__(self, engine: Engine, now_s: float) -> None:
        self.engine = engine
        self.now_s = now_s
        # With no extenders to hear, our own rules alone decide.
        self.attempt = CycleOptions(now_s, session=ExtenderSession(engine.cluster, (), is_offline=True))

    def profile_of(self, pod: Pod) -> Profile:
        profile = self.engine.profile_of(pod)
        assert profile
        return profile

    def gates(self, pod: Pod) -> list[AnyPlugin]:
        return [
            plugin for plugin in self.profile_of(pod).at[ExtensionPoint.PRE_ENQUEUE] if not plugin.admits(pod)
        ]

    @contextmanager
    def scene(self, pod: Pod, only_row: int | None = None) -> Iterator[DryRunResult]:
        """Within the block, the members of its gang that do fit are on their nodes."""
        with self.engine.cluster.transaction():
            yield self._scene(pod, only_row)

    def clearance(
        self, pod: Pod, *, of_anyone: bool = False, only_row: int | None = None
    ) -> PreemptionResult | None:
        """Whom preemption would evict, or with `of_anyone`, whom it would if it had the right."""
        engine, found = self.engine, self._muster(pod)
        attempt = replace(self.attempt, ignore_priority=of_anyone)
        if isinstance(found, Diagnosis) or self.gates(pod):
            return None
        if found:
            result = engine.gangs.rehearse(found, replace(attempt, subsets=engine.gangs.holds.subsets(pod)))
            seats = [] if result.refusal else [seat for _, seat in result.seats]
        else:
            outcome = self.outcome(pod, attempt, only_row)
            seats = [] if isinstance(outcome, Diagnosis) else [outcome]
        waits = [seat for seat in seats if isinstance(seat, Nominated)]
        if not waits:
            return None
        return PreemptionResult(
            next((seat.pod.node_name for seat in seats if seat.pod.uid == pod.uid), ""),
            tuple(victim for seat in waits for victim in seat.victims),
            tuple(leaver for seat in waits for leaver in seat.leaving),
        )

    def final_message(self, pod: Pod) -> str | None:
        """Of a pod that is tried on its own, with what preemption adds to it."""
        outcome = None if self._muster(pod) or self.gates(pod) else self.outcome(pod, self.attempt)
        return outcome.message if isinstance(outcome, Diagnosis) else None

    def outcome(self, pod: Pod, attempt: CycleOptions, only_row: int | None = None) -> Outcome:
        """Of the pod on its own."""
        engine, subsets = self.engine, self.engine.gangs.subsets(pod)
        if only_row is not None:
            nodes = engine.cluster.nodes
            subsets += (NodeSubset(nodes.named([nodes[only_row].name]), "node(s) were not in question"),)
        with engine.cluster.transaction():
            return engine.cycle.run(pod, self.profile_of(pod), replace(attempt, subsets=subsets))

    def _scene(self, pod: Pod, only_row: int | None) -> DryRunResult:
        found = self._muster(pod)
        if isinstance(found, Muster):
            return self._gang_scene(pod, found)
        scene = self._lone_scene(pod, only_row)
        held = [
            FailureReason("Gated", "the pod is gated, so it is not tried", gate) for gate in self.gates(pod)
        ]
        if found:
            held.append(_obstacle(found, self.profile_of(pod).gangs))
        if held:
            scene.node, scene.message, scene.blockers = "", held[0].text, held + scene.blockers
        return scene

    def _muster(self, pod: Pod) -> Muster | Diagnosis | None:
        is_member = pod.shape.gang and self.profile_of(pod).gangs and not self.gates(pod)
        return self.engine.gangs.muster(pod) if is_member else None

    def _gang_scene(self, pod: Pod, found: Muster) -> DryRunResult:
        engine, profile = self.engine, self.profile_of(pod)
        attempt = replace(self.attempt, subsets=engine.gangs.holds.subsets(pod), may_preempt=False)
        result = engine.gangs.rehearse(found, attempt)
        for _, seat in result.seats:
            engine.cluster.add_pod(seat.pod)
        seated, refusal = engine.cluster.pods, result.refusal
        scene = DryRunResult(pod, engine.cycle.plan(pod.shape, profile))
        if refusal is None and pod.uid in seated:
            scene.node = seated[pod.uid].node_name
        elif refusal is None:  # It is beyond the minimum, and follows on its own.
            scene = self._lone_scene(pod, None)
        else:
            left = [one for one in (pod, *(entry.pod for entry in found.entries)) if one.uid not in seated]
            scenes = (self._lone_scene(one, None) for one in _one_of_each_shape(left))
            scene = next((one for one in scenes if not one.node), scene)
            scene.message = worded(found, result)
            if refusal.reason == QUOTA_EXCEEDED:  # The figures are the whole gang's.
                others = [one for one in scene.blockers if one.plugin is not profile.quotas]
                scene.blockers = [_obstacle(refusal, profile.quotas), *others]
            elif refusal.code == "GangMinResources":
                scene.blockers.append(_obstacle(refusal, profile.gangs))
            else:
                fit = min(len(result.seats), found.need)
                text = (
                    f"{found.name} needs {found.need} more pods placed at once, and there is room for {fit}"
                )
                scene.shortage_of_seats = FailureReason("GangDoesNotFit", text, profile.gangs)
        scene.steps += len(found.entries)
        return scene

    def _lone_scene(self, pod: Pod, only_row: int | None) -> DryRunResult:
        profile = self.profile_of(pod)
        scene = DryRunResult(pod, self.engine.cycle.plan(pod.shape, profile))
        outcome = self.outcome(pod, replace(self.attempt, may_preempt=False), only_row)
        if not isinstance(outcome, Diagnosis):
            scene.node = outcome.pod.node_name
            return scene
        scene.message = outcome.message
        if outcome.reason == QUOTA_EXCEEDED:
            scene.blockers.append(_obstacle(outcome, profile.quotas))
        if scene.plan.refusal:
            author = next(
                by for by, rule in rules_of(profile, scene.plan.shape) if isinstance(rule, Diagnosis)
            )
            scene.blockers.append(_obstacle(scene.plan.refusal, author))
        elif not scene.blockers and outcome.code != "NoNodeFits":
            scene.blockers.append(_obstacle(outcome, None))
        return scene


def _one_of_each_shape(pods: list[Pod]) -> list[Pod]:
    first = {pod.shape: pod for pod in reversed(pods)}
    return [pod for pod in pods if first[pod.shape] is pod]


def _obstacle(refusal: Diagnosis, plugin: AnyPlugin | None) -> FailureReason:
    code = refusal.code or (plugin.name if plugin else "Refused")
    return FailureReason(code, refusal.message, plugin, refusal.subject, facts=refusal.facts)
