"""Finds pools whose `podLabels` would change a pod's controller, policy or own labels."""

from collections.abc import Callable

from cranesched.api.shape import Shape
from cranesched.cache.object_store import ObjectStore
from cranesched.plugins.pools.policy import Pool, PoolPolicy


def label_conflicts(
    selecting: Callable[[Shape], list[PoolPolicy]], shape: Shape, policy: PoolPolicy, store: ObjectStore
) -> dict[int, str]:
    """By index, why such a pod may not have the pool's labels."""
    if not policy.has_metadata:
        return {}
    reasons = {
        index: _conflict(selecting, shape, policy, pool, store)
        for index, pool in enumerate(policy.pools)
        if pool.labels
    }
    return {
        index: f"the podLabels of {policy.pools[index].name} would {why}"
        for index, why in reasons.items()
        if why
    }


def _conflict(
    selecting: Callable[[Shape], list[PoolPolicy]],
    shape: Shape,
    policy: PoolPolicy,
    pool: Pool,
    store: ObjectStore,
) -> str:
    relabelled, controller = shape.copy(labels=pool.labels), store.controller_of(shape)
    # The controller would disown it and make another, without end.
    if (
        controller
        and controller.selector.matches(shape.labels)
        and not controller.selector.matches(relabelled.labels)
    ):
        return "take the pod from its controller"
    for key, value in pool.labels.items():
        own = shape.labels.get(key, value)
        # Another pool's value is left from a binding that failed.
        if own != value and not (
            (controller or not shape.controller)
            and any(other.labels.get(key) == own for other in policy.pools)
        ):
            return f"change the pod's own label {key}"
    if selecting(relabelled)[:1] != [policy] or policy.limit_key(relabelled) != policy.limit_key(shape):
        return "take the pod out of this policy's count"
    return ""
