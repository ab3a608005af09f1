"""Makes a change to the state for the length of a block, by the same paths as a watch event."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cranesched.api import kinds
from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.cache.cluster import Cluster
from cranesched.explain.dry_run import DryRun
from cranesched.framework.advice.base import Change


def patched_pods(dry_run: DryRun, pod: Pod, change: Change) -> list[Pod]:
    """In a gang a patch goes to every waiting member, or if it is to the spec, to each with that spec."""
    engine, gang = dry_run.engine, pod.shape.gang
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
        return patched_pods(dry_run, model, change) if model is not pod else [pod]
    is_metadata = isinstance(change.patch, dict) and change.patch.keys() == {"metadata"}
    return [one for one in waiting.values() if is_metadata or one.shape.spec == model.shape.spec]


@contextmanager
def with_change(dry_run: DryRun, pod: Pod, change: Change) -> Iterator[Pod]:
    """Yields the pod as it then is. Raises PatchError, with nothing changed, if the patch does not apply."""
    cluster, ref = dry_run.engine.cluster, change.targets[0]
    if change.patch is None:
        with cluster.transaction():
            for target in change.targets:
                cluster.remove_pod(target.uid)
            yield pod
    elif ref.kind is kinds.POD:
        with _supposing_pods(dry_run, _revised(patched_pods(dry_run, pod, change), change)) as revised:
            yield revised.get(pod.uid, pod)
    else:
        old = _get(cluster, ref)
        new = change.revise(old)
        try:
            _put(dry_run, ref, new)
            yield pod
        finally:
            _put(dry_run, ref, old)


def _revised(pods: list[Pod], change: Change) -> list[Pod]:
    """Pods that shared a shape still do, and so share a plan."""
    models: dict[Shape, Pod] = {}
    for pod in pods:
        if pod.shape not in models:
            models[pod.shape] = change.revise(pod)
    return [pod.shaped_like(models[pod.shape]) for pod in pods]


@contextmanager
def _supposing_pods(dry_run: DryRun, pods: list[Pod]) -> Iterator[dict[str, Pod]]:
    engine, gang, by_uid = dry_run.engine, pods[0].shape.gang, {pod.uid: pod for pod in pods}
    if gang is None:
        yield by_uid
        return
    gated = {pod.uid for pod in pods if dry_run.gates(pod)}
    with engine.queue.supposing(gang.key, pods, gated), engine.cluster.gangs.supposing(gang.key, pods):
        yield by_uid


def _get(cluster: Cluster, ref: Ref) -> Any:
    if ref.kind is kinds.NODE:
        return cluster.nodes.get(ref.name)
    return cluster.store.objects(ref.kind)[ref.namespace, ref.name]


def _put(dry_run: DryRun, ref: Ref, value: Any) -> None:
    engine = dry_run.engine
    if ref.kind is kinds.NODE:
        engine.cluster.put_node(value)
    else:
        engine.cluster.put_object(ref, value)
    engine.orders.refresh()
    engine.accounts.refresh()
