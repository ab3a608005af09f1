"""A pod's placement constraints, compiled once per shape."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from cranesched.api import selectors, wire
from cranesched.api.errors import InputError
from cranesched.api.selectors import NO_NODE, NOTHING, NodeTerm, Selector, Value

_Source = TypeVar("_Source")
_Compiled = TypeVar("_Compiled")


class NodeAffinity(Value):
    """A pod's node affinity. A node must match one of the `required` terms. None allows every node."""

    required: tuple[NodeTerm, ...] | None = None
    preferred: tuple[tuple[int, NodeTerm], ...] = ()


class PodTerm(Value):
    """A pod affinity term: the pods that it selects, and its topology key."""

    topology_key: str
    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector = NOTHING


class PodAffinity(Value):
    """A pod's affinity and anti-affinity terms."""

    required: tuple[PodTerm, ...] = ()
    forbidden: tuple[PodTerm, ...] = ()
    # Anti-affinity has a negative weight.
    preferred: tuple[tuple[int, PodTerm], ...] = ()


class Spread(Value):
    """A topology spread constraint."""

    topology_key: str
    max_skew: int
    hard: bool
    selector: Selector = NOTHING
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


ANY_NODE = NodeAffinity()
NO_POD_AFFINITY = PodAffinity()


def tolerates(tolerations: Iterable[wire.Toleration], taint: wire.Taint) -> bool:
    return any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (
            toleration.operator == "Exists"
            or (toleration.operator in ("", "Equal") and toleration.value == taint.value)
        )
        for toleration in tolerations
    )


def is_barred(tolerations: Iterable[wire.Toleration], taints: Iterable[wire.Taint]) -> bool:
    return any(taint.effect != "PreferNoSchedule" and not tolerates(tolerations, taint) for taint in taints)


def node_affinity(
    affinity: wire.NodeAffinity, node_selector: Mapping[str, str], *, path: str, strict: bool = False
) -> NodeAffinity:
    """Unless `strict`, a required term that cannot be parsed matches nothing, as in kube-scheduler."""
    if affinity.required is None and not affinity.preferred and not node_selector:
        return ANY_NODE
    base = selectors.from_labels(node_selector)
    required: tuple[NodeTerm, ...] | None = (NodeTerm(base),) if node_selector else None
    if affinity.required is not None:
        terms = _each(
            f"{path}.{wire.REQUIRED}.nodeSelectorTerms",
            affinity.required.node_selector_terms or (),
            selectors.from_node_term if strict else _node_term_or_nothing,
        )
        required = tuple(NodeTerm(base & term.labels, term.name) for term in terms)
    preferred = _each(
        f"{path}.{wire.PREFERRED}",
        affinity.preferred,
        lambda term: (_weight(term.weight), _within("preference", selectors.from_node_term, term.preference)),
    )
    return NodeAffinity(required, preferred)


def pod_affinity(affinity: wire.Affinity, namespace: str) -> PodAffinity:
    near, far = affinity.pod_affinity, affinity.pod_anti_affinity
    if not (near.required or near.preferred or far.required or far.preferred):
        return NO_POD_AFFINITY

    def compile_term(term: wire.PodAffinityTerm) -> PodTerm:
        own = () if term.namespaces or term.namespace_selector is not None else (namespace,)
        return PodTerm(
            term.topology_key,
            _within("labelSelector", selectors.from_label_selector, term.label_selector),
            frozenset(term.namespaces + own),
            _within("namespaceSelector", selectors.from_label_selector, term.namespace_selector),
        )

    def weighted(sign: int) -> Callable[[wire.PreferredPodTerm], tuple[int, PodTerm]]:
        return lambda term: (
            sign * _weight(term.weight),
            _within("podAffinityTerm", compile_term, term.pod_affinity_term),
        )

    return PodAffinity(
        _each(f"spec.affinity.podAffinity.{wire.REQUIRED}", near.required, compile_term),
        _each(f"spec.affinity.podAntiAffinity.{wire.REQUIRED}", far.required, compile_term),
        _each(f"spec.affinity.podAffinity.{wire.PREFERRED}", near.preferred, weighted(1))
        + _each(f"spec.affinity.podAntiAffinity.{wire.PREFERRED}", far.preferred, weighted(-1)),
    )


def spreads(
    constraints: Iterable[wire.SpreadConstraint], labels: Mapping[str, str], *, path: str
) -> tuple[Spread, ...]:
    def compile_spread(constraint: wire.SpreadConstraint) -> Spread:
        for field, value in (("maxSkew", constraint.max_skew), ("minDomains", constraint.min_domains)):
            if value < 1:
                raise InputError(f"{field}: must be at least 1, not {value}")
        return Spread(
            topology_key=constraint.topology_key,
            max_skew=constraint.max_skew,
            hard=constraint.when_unsatisfiable == "DoNotSchedule",
            selector=_within("labelSelector", selectors.from_label_selector, constraint.label_selector)
            & selectors.from_label_keys(constraint.match_label_keys, labels),
            min_domains=constraint.min_domains,
            honors_affinity=constraint.node_affinity_policy == "Honor",
            honors_taints=constraint.node_taints_policy == "Honor",
        )

    return _each(path, constraints, compile_spread)


def _weight(weight: int) -> int:
    if not 1 <= weight <= 100:
        raise InputError(f"weight: must be in 1..100, not {weight}")
    return weight


def _node_term_or_nothing(term: wire.NodeSelectorTerm) -> NodeTerm:
    try:
        return selectors.from_node_term(term)
    except InputError:
        return NO_NODE


def _each(
    path: str, items: Iterable[_Source], build: Callable[[_Source], _Compiled]
) -> tuple[_Compiled, ...]:
    return tuple(_within(f"{path}[{index}]", build, item) for index, item in enumerate(items))


def _within(field: str, build: Callable[[_Source], _Compiled], source: _Source) -> _Compiled:
    try:
        return build(source)
    except InputError as error:
        raise InputError(f"{field}.{error}") from None


def named_nodes(required: wire.NodeSelector | None) -> set[str] | None:
    """The only nodes that the selector allows by name, or None if it does not name its nodes."""
    if required is None or not required.node_selector_terms:
        return None
    names: set[str] = set()
    for term in required.node_selector_terms:
        lists = [set(f.values) for f in term.match_fields if f.key == "metadata.name" and f.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names
