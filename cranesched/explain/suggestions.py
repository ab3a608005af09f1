"""Finds the smallest changes with which a trial places a pod.

It takes a near miss, clears its first obstacle by one of that plugin's remedies, and looks again.
"""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from cranesched.api import kinds
from cranesched.api.kinds import ref_of
from cranesched.api.patches import PatchError
from cranesched.api.pod import Pod
from cranesched.api.shape import SYSTEM_PRIORITY
from cranesched.explain.changes import patched_pods, with_change
from cranesched.explain.dry_run import DryRun, DryRunResult
from cranesched.explain.node_diagnosis import NodeDiagnosis
from cranesched.framework.advice.base import AdviceContext, CandidateFix, Change, FailureReason, RangeFix
from cranesched.framework.advice.registry import advisor_of

_MAX_TRIALS = 600
# Pods tried in all, since one trial of a gang tries every member.
_MAX_STEPS = 30_000
_MAX_CHANGES = 6
_MAX_FIXES = 5
# Once a first change is made, this many ways to go on are enough.
_MAX_FOLLOW_UPS = 2
_MAX_DELETIONS = 10


class VerifiedFix(NamedTuple):
    changes: tuple[Change, ...]
    node: str
    # Cures of one sort differ only in their node or their amounts.
    sort: frozenset[Hashable] = frozenset()

    @property
    def cost(self) -> float:
        return sum(change.cost for change in self.changes)


class _Candidate(NamedTuple):
    remedy: CandidateFix
    sort: Hashable
    # None if the remedy is known to clear all that is left.
    failure: FailureReason | None = None
    row: int | None = None


class SuggestionSearch:
    def __init__(self, dry_run: DryRun, pod: Pod) -> None:
        self._dry_run = dry_run
        self._engine = dry_run.engine
        self._pod = pod
        self._trials = self._steps = 0

    def run(self) -> list[VerifiedFix]:
        """The cheapest first."""
        kept: list[VerifiedFix] = []
        for cure in sorted(self._cures(self._pod, None, 0), key=lambda cure: cure.cost):
            if cure.changes and not any(
                other.sort == cure.sort or _texts(other) <= _texts(cure) for other in kept
            ):
                kept.append(cure)
        return kept[:_MAX_FIXES]

    @property
    def _is_spent(self) -> bool:
        return self._trials >= _MAX_TRIALS or self._steps >= _MAX_STEPS

    def _charge(self, scene: DryRunResult) -> None:
        self._trials += 1
        self._steps += scene.steps

    def _cures(self, pod: Pod, row: int | None, depth: int) -> list[VerifiedFix]:
        """From the state as it is supposed to be. With a row, only that node is worked on."""
        with self._dry_run.scene(pod) as scene:
            self._charge(scene)
            if scene.succeeded:
                return [VerifiedFix((), scene.node)]
            if depth == _MAX_CHANGES:
                return []
            moves = list(self._moves(scene, row))
        if not scene.blockers:
            moves += self._deletions(pod, row)
        cures: list[VerifiedFix] = []
        for move in moves:
            if self._is_spent or (row is not None and len(cures) >= _MAX_FOLLOW_UPS):
                break
            if change := self._least(pod, move):
                cures += self._following(pod, change, move, depth)
        return cures

    def _following(self, pod: Pod, change: Change, move: _Candidate, depth: int) -> Iterator[VerifiedFix]:
        if change.patch is not None and change.targets[0].kind is kinds.POD:
            change = replace(change, targets=tuple(map(ref_of, patched_pods(self._dry_run, pod, change))))
        with with_change(self._dry_run, pod, change) as changed:
            sequels = self._cures(changed, move.row, depth + 1 if move.failure else _MAX_CHANGES)
        for sequel in sequels:
            # A later change may have made this one needless.
            if sequel.changes and (without := self._try(pod, sequel.changes)) and without.succeeded:
                yield sequel._replace(node=without.node)
            else:
                yield VerifiedFix((change, *sequel.changes), sequel.node, sequel.sort | {move.sort})

    def _moves(self, scene: DryRunResult, row: int | None) -> Iterator[_Candidate]:
        if scene.blockers:
            yield from self._remedies(scene, scene.blockers[0], None)
            return
        inspection = self._inspection(scene)
        for candidate in inspection.nearest() if row is None else [row]:
            with inspection.failures(candidate) as failures:
                options = {one: self._remedies(scene, one, candidate) for one in failures}
            # Deleting pods can only come last, so what it could clear does too.
            failures.sort(key=lambda one: (one.resolvable, not options[one]))
            if failures:
                yield from options[failures[0]]
        if scene.shortage_of_seats and row is None:
            yield from self._remedies(scene, scene.shortage_of_seats, None)

    def _remedies(self, scene: DryRunResult, failure: FailureReason, row: int | None) -> list[_Candidate]:
        original = self._engine.waiting_pod(scene.pod.uid) or self._pod
        case = AdviceContext(failure, scene.pod, original, scene.plan.shape, self._engine.cluster, row)
        fixes = advisor_of(failure.plugin).fixes(case)
        return [_Candidate(one, (*_key(failure), number), failure, row) for number, one in enumerate(fixes)]

    def _deletions(self, pod: Pod, row: int | None) -> Iterator[_Candidate]:
        """The remedy that every plugin has: preemption's own search, with the right to take any pod."""
        found = self._dry_run.clearance(pod, of_anyone=True, only_row=row)
        pods = found.victims if found and not found.leaving else ()
        if not 0 < len(pods) <= _MAX_DELETIONS:
            return
        if not any(one.shape.is_daemon or one.shape.priority >= SYSTEM_PRIORITY for one in pods):
            names = ", ".join(one.key for one in pods)
            nodes = ", ".join(dict.fromkeys(one.node_name for one in pods))
            text = f"Make room on {nodes} by deleting or moving {names}"
            yield _Candidate(
                Change(text, tuple(map(ref_of, pods)), None, lambda _: None, 4 + len(pods) / 4), "delete"
            )

    def _least(self, pod: Pod, move: _Candidate) -> Change | None:
        """The remedy, turned no further than it takes to clear its obstacle. None if it does not."""
        dial = move.remedy
        if not isinstance(dial, RangeFix):
            return dial if self._clears(pod, dial, move) else None
        if dial.least > dial.most:
            return None
        if self._clears(pod, change := dial.change(dial.least), move):
            return change
        if dial.least == dial.most or not self._clears(pod, change := dial.change(dial.most), move):
            return None
        too_little, enough = dial.least, dial.most
        while enough - too_little > 1:
            if self._is_spent:
                return None
            middle = (too_little + enough) // 2
            if self._clears(pod, lesser := dial.change(middle), move):
                enough, change = middle, lesser
            else:
                too_little = middle
        return change

    def _clears(self, pod: Pod, change: Change, move: _Candidate) -> bool:
        if move.failure is None:
            return True
        try:
            with (
                with_change(self._dry_run, pod, change) as changed,
                self._dry_run.scene(changed, move.row) as scene,
            ):
                self._charge(scene)
                if scene.succeeded:
                    return True
                if move.row is None:
                    left = [*scene.blockers, *filter(None, [scene.shortage_of_seats])]
                elif scene.blockers:
                    return False
                else:
                    with self._inspection(scene).failures(move.row) as left:
                        pass
        except PatchError:
            return False
        if isinstance(move.remedy, RangeFix) and move.remedy.clears_plugin:
            return all(one.plugin is not move.failure.plugin for one in left)
        return all(_key(one) != _key(move.failure) for one in left)

    def _try(self, pod: Pod, changes: tuple[Change, ...]) -> DryRunResult | None:
        """None if they build on a change that is not among them."""
        with ExitStack() as stack:
            try:
                for change in changes:
                    pod = stack.enter_context(with_change(self._dry_run, pod, change))
            except PatchError:
                return None
            scene = stack.enter_context(self._dry_run.scene(pod))
        self._charge(scene)
        return scene

    def _inspection(self, scene: DryRunResult) -> NodeDiagnosis:
        return NodeDiagnosis(self._engine, scene.pod, scene.plan, self._dry_run.now_s)


def _key(failure: FailureReason) -> tuple[str, str]:
    return failure.code, failure.subject


def _texts(cure: VerifiedFix) -> set[str]:
    return {change.text for change in cure.changes}
