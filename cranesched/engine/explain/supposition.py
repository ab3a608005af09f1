"""Makes a change to the state for the length of a block, by the same paths as a watch event."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cranesched.engine.explain.rehearsal import Rehearsals
from cranesched.model import kinds
from cranesched.model.kinds import Ref
from cranesched.model.pod import Pod
from cranesched.model.shape import Shape
from cranesched.plugins.advice.base import Change
from cranesched.state.cluster import Cluster


def patched_pods(rehearsals: Rehearsals, pod: Pod, change: Change) -> list[Pod]:
    """In a gang a patch goes to every waiting member, or if it is to the spec, to each with that spec."""
    engine, gang = rehearsals.engine, pod.shape.gang
    if gang is None:
        return [pod]
    waiting = {
        uid: one
        for uid, one in engine.cluster.gangs.members(gang.key).active.items()
        if engine.queue.get(uid)
    }
    uid = change.targets[0].uid
    model = waiting.get(uid) or engine.waiting_pod(uid) or pod
    if uid not in waiting:  # It is in another gang of the group.
        return patched_pods(rehearsals, model, change) if model is not pod else [pod]
    is_metadata = isinstance(change.patch, dict) and change.patch.keys() == {"metadata"}
    return [one for one in waiting.values() if is_metadata or one.shape.spec == model.shape.spec]


@contextmanager
def supposing(rehearsals: Rehearsals, pod: Pod, change: Change) -> Iterator[Pod]:
    """Yields the pod as it then is. Raises PatchError, with nothing changed, if the patch does not apply."""
    cluster, ref = rehearsals.engine.cluster, change.targets[0]
    if change.patch is None:
        with cluster.trial():
            for target in change.targets:
                cluster.remove_pod(target.uid)
            yield pod
    elif ref.kind is kinds.POD:
        with _supposing_pods(rehearsals, _revised(patched_pods(rehearsals, pod, change), change)) as revised:
            yield revised.get(pod.uid, pod)
    else:
        old = _get(cluster, ref)
        new = change.revise(old)
        try:
            _put(rehearsals, ref, new)
            yield pod
        finally:
            _put(rehearsals, ref, old)


def _revised(pods: list[Pod], change: Change) -> list[Pod]:
    """Pods that shared a shape still do, and so share a plan."""
    models: dict[Shape, Pod] = {}
    for pod in pods:
        if pod.shape not in models:
            models[pod.shape] = change.revise(pod)
    return [pod.shaped_like(models[pod.shape]) for pod in pods]


@contextmanager
def _supposing_pods(rehearsals: Rehearsals, pods: list[Pod]) -> Iterator[dict[str, Pod]]:
    engine, gang, by_uid = rehearsals.engine, pods[0].shape.gang, {pod.uid: pod for pod in pods}
    if gang is None:
        yield by_uid
        return
    gated = {pod.uid for pod in pods if rehearsals.gates(pod)}
    with engine.queue.supposing(gang.key, pods, gated), engine.cluster.gangs.supposing(gang.key, pods):
        yield by_uid


def _get(cluster: Cluster, ref: Ref) -> Any:
    if ref.kind is kinds.NODE:
        return cluster.nodes.get(ref.name)
    return cluster.catalog.objects(ref.kind)[ref.namespace, ref.name]


def _put(rehearsals: Rehearsals, ref: Ref, value: Any) -> None:
    engine = rehearsals.engine
    if ref.kind is kinds.NODE:
        engine.cluster.put_node(value)
    else:
        engine.cluster.put_object(ref, value)
    engine.orders.refresh()
    engine.accounts.refresh()
