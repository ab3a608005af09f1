"""No pod is evicted to no purpose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from testkit.checker.fitting import RULES
from testkit.checker.outlook import Outlook
from testkit.checker.pods import Pod, amount
from testkit.checker.rules import gangs, load, neighbours, quotas
from testkit.checker.scene import Scene

EVICTABLE = "descheduler.alpha.kubernetes.io/evictable"


def needless_preemption(victim: Pod, outlook: Outlook) -> str | None:
    sight = outlook.sight
    if sight.claimants is None or sight.holds is None:
        return (
            None if _helps_someone(victim, outlook) else "no waiting pod had a right to its room and fitted"
        )
    claimants = [outlook.held(hold) for hold in sight.claimants]
    names = ", ".join(map(str, claimants))
    known = {pod.uid for pod in (*outlook.scene.placed, *claimants)}
    crowded = outlook.scene.adding([outlook.held(hold) for hold in sight.holds if hold.uid not in known])
    if not any(_has_right(claimant, victim, outlook, crowded) for claimant in claimants):
        return f"{names} had no right to its room"
    leaving = sight.victims | {pod.uid for pod in outlook.scene.placed if pod.is_terminating}
    if objection := _misfit(claimants, outlook, outlook.scene.without(leaving)):
        return f"{names} would still not fit: {objection}"
    comrades = {pod.uid for pod in gangs.members(victim, crowded.placed)} if victim.gang else {victim.uid}
    spared = crowded.without(sight.victims - comrades)
    if not _is_in_the_way(victim, claimants, sight.victims, outlook, spared):
        return f"{names} would have fitted with it"
    return None


def needless_move(victim: Pod, outlook: Outlook) -> str | None:
    if victim.annotations.get(EVICTABLE) != "true" or not victim.owner or victim.gang:
        return "it may not be moved"
    policy, scenes = outlook.scene.policy, outlook.scenes((load.METRICS,), outlook.scene, victim)
    if not policy.consolidates and not any(
        scene.node_of(victim) and load.cpu_percent(victim, scene) >= policy.eviction_percent
        for scene in scenes
    ):
        return "its node was not hot"
    replacement, scene = replace(victim, cards=(), cpus=frozenset()), outlook.scene.without([victim.uid])
    targets = (name for name in outlook.node_names() if name != victim.node)
    fits = any(not _misfit([replace(replacement, node=name)], outlook, scene) for name in targets)
    return None if fits else "it fitted on no other node"


def _helps_someone(victim: Pod, outlook: Outlook) -> bool:
    """With no word of who it was for. A gang's member, or a borrower, may make room on another node."""
    scene = outlook.scene
    for pod in outlook.waiting:
        if _has_right(pod, victim, outlook, scene):
            prey = [o.uid for o in scene.placed if o.is_terminating or _has_right(pod, o, outlook, scene)]
            emptied = scene.without([*prey, *scene.unordered])
            if any(not _misfit([replace(pod, node=name)], outlook, emptied) for name in outlook.node_names()):
                return True
    return False


def _has_right(claimant: Pod, victim: Pod, outlook: Outlook, scene: Scene) -> bool:
    def holds_in(one: Scene) -> bool:
        own, other = quotas.path_of(claimant, one), quotas.path_of(victim, one)
        outranks = victim.priority < claimant.priority
        if not other or (own and own[0] is other[0]):
            return outranks
        borrowed = quotas.used(
            other[0], {pod.uid: pod for pod in (*one.possible, *one.placed) if pod.node}.values()
        )
        return any(
            borrowed[resource] > amount(other[0].get("min", {}).get(resource, 0))
            and (wanted <= amount(own[0].get("min", {}).get(resource, 0)) if own else outranks)
            for resource, wanted in claimant.requests.items()
        )

    may_preempt = claimant.spec.get("preemptionPolicy") != "Never"
    return may_preempt and any(map(holds_in, outlook.scenes((quotas.TREE,), scene, claimant)))


def _misfit(claimants: Sequence[Pod], outlook: Outlook, scene: Scene) -> str | None:
    """An objection that held in every state."""
    return next(_objections(claimants, outlook, scene), None)


def _objections(claimants: Sequence[Pod], outlook: Outlook, scene: Scene) -> Iterator[str]:
    for pod in claimants:
        for rule in RULES:
            seated: Pod | str = ""
            for seated in outlook.seats(rule, pod, scene):
                if not isinstance(seated, str):
                    break
            if isinstance(seated, str):
                yield seated
            else:
                pod = seated
        scene = scene.adding([pod])


def _is_in_the_way(
    victim: Pod, claimants: Sequence[Pod], victims: frozenset[str], outlook: Outlook, spared: Scene
) -> bool:
    if any(neighbours.depends_on(claimant, victim) for claimant in claimants):
        return True  # A pod that is added can help as well as hinder, so one count settles nothing.
    others = [pod for pod in outlook.scene.placed if pod.uid in victims]
    for scene in outlook.scenes((quotas.TREE,), spared.adding(claimants), victim):
        if any(quotas.stands_above_min(victim, claimant, others, scene) for claimant in claimants):
            return True
    return _misfit(claimants, outlook, replace(spared, withheld=outlook.sight.withheld)) is not None
