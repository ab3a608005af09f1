"""Changes to pods, nodes and custom resources. What is tried is the very patch that is shown."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from cranesched.api import kinds, wire
from cranesched.api.crds.base import Resource
from cranesched.api.errors import InputError
from cranesched.api.kinds import Ref, ref_of
from cranesched.api.node import Node
from cranesched.api.patches import Patch, PatchError, patched
from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.framework.advice.base import Change

# Other people's pods depend on nodes and policies, so the pod's own changes come first.
SHARED_COST = 2.0


def as_json(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def patch_pod(pod: Pod, text: str, patch: Patch, *, cost: float = 1.0, in_place: bool = False) -> Change:
    """In a gang, it is made to the other waiting members too."""

    def revise(old: Pod) -> Pod:
        shape = old.shape
        metadata = {"labels": shape.labels, "annotations": shape.annotations}
        new = msgspec.convert(patched(as_json({"metadata": metadata, "spec": shape.spec}), patch), wire.Pod)
        labels, annotations = new.metadata.labels, new.metadata.annotations
        shape = Shape(shape.namespace, labels, annotations, shape.controller, new.spec, shape.claim_owner)
        return msgspec.structs.replace(old, shape=shape, requests=shape.requests)

    return Change(text, (ref_of(pod),), patch, revise, cost, needs_recreating=not in_place)


def unmark_pod(pod: Pod, *keys: str, effect: str) -> Iterator[Change]:
    """Takes off those of these labels and annotations that it has."""
    marks = {"labels": pod.shape.labels, "annotations": pod.shape.annotations}
    found = {part: own for part, has in marks.items() if (own := {key: None for key in keys if key in has})}
    if found:
        names = " and ".join(f"{part[:-1]} {key}" for part, own in found.items() for key in own)
        yield patch_pod(
            pod, f"Remove the pod's {names}, {effect}", {"metadata": found}, cost=2.5, in_place=True
        )


def patch_node(node: Node, text: str, patch: Patch, *, cost: float = SHARED_COST) -> Change:
    """The patch may touch labels, taints, the cordon and the annotations that plugins read."""

    def revise(old: Node) -> Node:
        metadata = {"labels": old.labels, "annotations": old.annotations}
        document = as_json({"metadata": metadata, "spec": wire.NodeSpec(old.unschedulable, old.taints)})
        new = msgspec.convert(patched(document, patch), wire.Node)
        return msgspec.structs.replace(
            old,
            labels=new.metadata.labels,
            annotations=new.metadata.annotations,
            taints=new.spec.taints,
            unschedulable=new.spec.unschedulable,
        )

    return Change(text, (Ref(kinds.NODE, "", node.name, ""),), patch, revise, cost)


def patch_resource(ref: Ref, text: str, patch: Patch, *, cost: float = SHARED_COST) -> Change:
    """The patch may touch the spec."""

    def revise(old: Resource[Any]) -> Resource[Any]:
        spec = old.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
        assert ref.kind.definition
        try:
            return replace(old, spec=ref.kind.definition.read_spec(patched({"spec": spec}, patch)["spec"]))
        except InputError as error:
            raise PatchError(str(error)) from None

    return Change(text, (ref,), patch, revise, cost)


def each_then_all(indexes: list[int]) -> list[list[int]]:
    """Each index alone, and then all together, since a filter does not say which is at fault."""
    return [[index] for index in indexes] + [indexes] * (len(indexes) > 1)
