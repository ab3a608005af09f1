"""Explains one pod."""

from collections.abc import Iterable
from contextlib import ExitStack

from msgspec.structs import replace

from cranesched.api.pod import Pod
from cranesched.api.quantity import format_amount
from cranesched.config.extender import extender_name
from cranesched.explain import standings
from cranesched.explain.dry_run import DryRun, DryRunResult, PreemptionResult
from cranesched.explain.explanation import (
    Cause,
    Edit,
    Explanation,
    NearMiss,
    NodeGroup,
    ObjectName,
    Preemption,
    Shortfall,
    Status,
    Suggestion,
    Victim,
)
from cranesched.explain.main_reason import unclaimed
from cranesched.explain.node_diagnosis import NodeDiagnosis
from cranesched.explain.node_ranking import node_ranking
from cranesched.explain.suggestions import SuggestionSearch
from cranesched.framework.advice.base import AdviceContext, Change, FailureReason
from cranesched.framework.advice.registry import advisor_of
from cranesched.kernels.arrays import Rows
from cranesched.scheduler.engine import Engine
from cranesched.scheduler.extenders.session import consulted_for
from cranesched.simulate.simulation import Simulation

_NAMES_IN_A_GROUP = 20


def explain(engine: Engine, pod: Pod, now_s: float) -> Explanation:
    """For a pod that the engine has been told of, and has a profile for. It leaves the state as it was."""
    engine.refresh(now_s)
    pod = engine.cluster.pods.get(pod.uid) or engine.waiting_pod(pod.uid) or pod
    outline = _outline(engine, pod)
    if pod.node_name:
        return _Explainer(engine, now_s).placed(pod, outline)
    if pod.terminating:
        cause = Cause(code="PodDeleted", plugin=None, text="the pod is being deleted")
        return replace(outline, summary=_sentence(cause.text), causes=(cause,))
    found = _Explainer(engine, now_s).waiting(pod, outline)
    if found.status is Status.FITS and (failure := unclaimed(engine, pod)):
        summary = f"It fits on node {found.node}, but {failure.text}"
        return replace(found, summary=summary, causes=(Cause(failure.code, None, failure.text),))
    return found


def explain_simulated(engine: Engine, pod: Pod, simulation: Simulation) -> Explanation:
    """Once the simulation has run on the engine. What it did is told as what would happen."""
    evictions, outcome = simulation.evictions, simulation.outcomes.get(pod.uid)
    if by := next((one.preemptor for one in evictions if one.victim.uid == pod.uid), None):
        cause = Cause(code="Preempted", plugin=None, text=f"it would be preempted by {by.key}")
        return replace(_outline(engine, pod.on_node("")), summary=_sentence(cause.text), causes=(cause,))
    found = explain(engine, pod, engine.cluster.now_s)
    if not (outcome and outcome.node):
        return found
    found = replace(found, status=Status.FITS, summary=_fits(outcome.node), nearest=(), causes=())
    victims = tuple(one.victim for one in evictions if one.preemptor.uid == pod.uid)
    return _preempting(found, PreemptionResult(outcome.node, victims, ())) if victims else found


def _outline(engine: Engine, pod: Pod) -> Explanation:
    owner, profile = next(reversed(pod.shape.owners), None), engine.profile_of(pod)
    return Explanation(
        namespace=pod.namespace,
        name=pod.name,
        status=Status.PLACED if pod.node_name else Status.BLOCKED,
        node=pod.node_name or None,
        summary=f"It is on node {pod.node_name}.",
        reported=pod.condition.message or None if pod.condition else None,
        scheduler=pod.shape.spec.scheduler_name,
        profile=profile.name if profile else None,
        workload=ObjectName(owner.api_version, owner.kind, pod.namespace, owner.name) if owner else None,
        extenders=tuple(map(extender_name, consulted_for(engine.config.extenders, pod.shape))),
        node_count=len(engine.cluster.nodes),
        quotas=standings.quota_standings(engine, pod),
        gang=standings.gang_standing(engine, pod),
    )


class _Explainer:
    def __init__(self, engine: Engine, now_s: float) -> None:
        self._engine = engine
        self._now_s = now_s
        self._dry_run = DryRun(engine, now_s)

    def placed(self, placed: Pod, outline: Explanation) -> Explanation:
        engine, pod = self._engine, placed.on_node("")
        with engine.cluster.transaction():
            engine.cluster.remove_pod(pod.uid)
            scene = DryRunResult(pod, engine.cycle.plan(pod.shape, self._dry_run.profile_of(pod)))
            found = self._nodes(scene, outline, own=placed.node_name)
            inspection, row = self._inspection(scene), engine.cluster.nodes.row_of.get(placed.node_name)
            own = next((one for one in found.ranking if one.node == placed.node_name), None)
            if own:
                place = f"{own.place} of the {found.fitting_count} that it fits on"
                summary = f"It is on node {own.node}, which now ranks {place}."
                return replace(found, summary=summary, nearest=())
            nearest = () if row is None or scene.plan.refusal else (self._miss(scene, inspection, row),)
        summary = f"It is on node {placed.node_name}, which would not be given such a pod now."
        causes = (Cause(refusal.code, None, refusal.message),) if (refusal := scene.plan.refusal) else ()
        return replace(found, summary=summary, nearest=nearest, causes=causes)

    def waiting(self, pod: Pod, outline: Explanation) -> Explanation:
        with ExitStack() as stack:
            scene = stack.enter_context(self._dry_run.scene(pod))
            if scene.node:
                stack.close()  # Its own gang's trial has it on the node.
                found = self._nodes(scene, outline, own=scene.node)
                return replace(
                    found, status=Status.FITS, node=scene.node, summary=_fits(scene.node), nearest=()
                )
            failures = [*scene.blockers, *filter(None, [scene.shortage_of_seats])]
            found = replace(
                self._nodes(scene, outline),
                summary=_sentence(failures[0].text if failures else "no node can take it"),
                message=scene.message,
                stuck_member=None if scene.pod.uid == pod.uid else scene.pod.name,
                causes=tuple(self._cause(scene, one, None) for one in failures),
            )
        cures = SuggestionSearch(self._dry_run, pod).run()
        suggestions = tuple(Suggestion(tuple(map(_edit, cure.changes)), cure.node) for cure in cures)
        return self._with_preemption(pod, replace(found, suggestions=suggestions))

    def _with_preemption(self, pod: Pod, found: Explanation) -> Explanation:
        if (clearance := self._dry_run.clearance(pod)) is None:
            return replace(found, message=self._dry_run.final_message(pod) or found.message)
        return _preempting(found, clearance)

    def _nodes(self, scene: DryRunResult, outline: Explanation, own: str = "") -> Explanation:
        inspection = self._inspection(scene)
        findings, fitting = inspection.verdicts()
        groups = sorted((self._group(*finding) for finding in findings), key=lambda group: -group.count)
        return replace(
            outline,
            fitting_count=len(fitting),
            groups=tuple(groups),
            nearest=()
            if len(fitting)
            else tuple(self._miss(scene, inspection, row) for row in inspection.nearest()),
            policy=standings.policy_standing(self._engine, inspection.route),
            ranking=node_ranking(self._engine, scene.plan, inspection.route, fitting, own) if own else (),
        )

    def _group(self, failure: FailureReason, rows: Rows) -> NodeGroup:
        nodes = self._engine.cluster.nodes
        names = sorted(nodes[row].name for row in rows.tolist())[:_NAMES_IN_A_GROUP]
        return NodeGroup(failure.code, _plugin_name(failure), failure.text, len(rows), tuple(names))

    def _miss(self, scene: DryRunResult, inspection: NodeDiagnosis, row: int) -> NearMiss:
        with inspection.failures(row) as failures:
            causes = tuple(self._cause(scene, failure, row) for failure in failures)
        return NearMiss(self._engine.cluster.nodes[row].name, causes)

    def _cause(self, scene: DryRunResult, failure: FailureReason, row: int | None) -> Cause:
        advisor = advisor_of(failure.plugin)
        case = AdviceContext(failure, scene.pod, scene.pod, scene.plan.shape, self._engine.cluster, row)
        shortfall = None
        if (shortage := advisor.shortage(case)) and shortage.wanted > shortage.available:
            resource, wanted, available = shortage
            amounts = (wanted, max(available, 0), wanted - available)
            shortfall = Shortfall(resource, *(format_amount(resource, amount) for amount in amounts))
        return Cause(failure.code, _plugin_name(failure), failure.text, advisor.detail(case), shortfall)

    def _inspection(self, scene: DryRunResult) -> NodeDiagnosis:
        return NodeDiagnosis(self._engine, scene.pod, scene.plan, self._now_s)


def _fits(node: str) -> str:
    return f"Nothing is in its way: it fits on node {node}."


def _preempting(found: Explanation, clearance: PreemptionResult) -> Explanation:
    count, where = len(clearance.victims), f"on node {clearance.node}" if clearance.node else "for its gang"
    summary = f"It can preempt {count} pod{'s' * (count > 1)} to make room {where}."
    return replace(
        found,
        status=Status.PREEMPTS,
        node=clearance.node or None,
        summary=summary if count else f"It waits for pods to leave, which makes room {where}.",
        preemption=Preemption(_victims(clearance.victims), _victims(clearance.leaving)),
    )


def _plugin_name(failure: FailureReason) -> str | None:
    return failure.plugin.name if failure.plugin else None


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def _victims(pods: Iterable[Pod]) -> tuple[Victim, ...]:
    return tuple(Victim(pod.namespace, pod.name, pod.node_name, pod.shape.priority) for pod in pods)


def _edit(change: Change) -> Edit:
    objects = tuple(map(standings.name_of, change.targets))
    if change.patch is None:
        return Edit(change.text, "delete", objects, None, None)
    return Edit(
        change.text,
        "recreate" if change.needs_recreating else "patch",
        objects,
        "merge" if isinstance(change.patch, dict) else "json",
        change.patch,
    )
