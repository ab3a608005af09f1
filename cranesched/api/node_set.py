"""Sets of nodes, by their labels."""

from collections.abc import Mapping

from cranesched.api import selectors, wire
from cranesched.api.node import Node
from cranesched.api.selectors import NodeTerm, Value

Terms = tuple[NodeTerm, ...]


class NodeSet(Value):
    """The nodes that match a term of each list in `all_of`, and no term in `none_of`."""

    all_of: tuple[Terms, ...] = ()
    none_of: Terms = ()

    def __and__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self.all_of + other.all_of, self.none_of + other.none_of)

    def contains(self, node: Node) -> bool:
        def matches(terms: Terms) -> bool:
            return any(term.labels.matches(node.labels) for term in terms)

        return all(map(matches, self.all_of)) and not matches(self.none_of)


def labelled(labels: Mapping[str, str]) -> Terms:
    return (NodeTerm(selectors.from_labels(labels)),)


_VIRTUAL = labelled({"type": "virtual-kubelet"})
VIRTUAL_NODES = NodeSet(all_of=(_VIRTUAL,))
REAL_NODES = NodeSet(none_of=_VIRTUAL)
VIRTUAL_NODE_TOLERATION = wire.Toleration("virtual-kubelet.io/provider", "Exists", effect="NoSchedule")
