"""The states of the cluster on which one decision may have been made."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product

from testkit.checker.context import Policy, Rule, RuleContext
from testkit.checker.history import History, Objects
from testkit.checker.pods import Pod, placeholder_like
from testkit.checker.record import Hold, Key, ObservedVersions
from testkit.checker.rules import devices, load, volumes


class PossibleStates:
    """Each combination of object versions that the scheduler may have had at one decision."""

    def __init__(
        self,
        history: History,
        policy: Policy,
        observed: ObservedVersions,
        placed_at: Mapping[str, int],
        ours: Container[str],
        unseen: Sequence[Pod],
    ) -> None:
        """`placed_at` is the version at which each pod was first on a node, and `ours` those that the
        scheduler bound. `unseen` are the earlier
        decisions that landed after all that this one was told.
        """
        self.observed = observed
        self._history = history
        self._states: dict[str, list[Objects]] = {}
        states = self._states_of("Pod")
        versions = list({id(pod): pod for state in states for pod in state.values()}.values())
        self.waiting = list({pod.uid: pod for pod in versions if pod.is_waiting}.values())
        placed = [pod for pod in states[0].values() if pod.node]
        recent = frozenset(pod.uid for pod in placed if placed_at[pod.uid] > observed.oldest["Pod"])
        # Only another's pod can have been on a node unknown to the scheduler.
        placed = [pod for pod in placed if pod.uid not in recent or pod.uid in ours]
        possible = [pod for pod in versions if pod.node]
        if observed.holds is None:
            names = self.node_names()
            possible += [_on(pod, name) for pod in self.waiting for name in names]
        else:
            possible += map(self.held, observed.holds)
        # One that waits or is gated is on no node, but counts towards its workload's size.
        possible += {pod.uid: pod for pod in versions if not pod.node}.values()
        self.context = RuleContext(policy, observed.at_s, {}, [*placed, *unseen], possible, recent)

    def held(self, hold: Hold) -> Pod:
        pods = self._history.every_pod
        if hold.requests is None:
            pod = pods[hold.uid]
        else:
            member = next(pod for pod in pods.values() if (pod.namespace, pod.gang) == hold.gang)
            pod = placeholder_like(member, hold.uid, hold.requests)
        return replace(pod, node=hold.node, cards=hold.cards, cpus=hold.cpus, is_terminating=False)

    def contexts(self, kinds: Sequence[str], context: RuleContext, pod: Pod) -> Iterator[RuleContext]:
        """Each watch lags on its own. Of states that are alike for this pod, one stands for all."""
        kinds = ("Node", *kinds)
        for states in product(*(self._distinct(kind, pod) for kind in kinds)):
            yield replace(context, objects=dict(zip(kinds, states, strict=True)))

    def seats(self, rule: Rule, pod: Pod, context: RuleContext) -> Iterator[Pod | str]:
        """What the rule makes of an imagined placement, in each state."""
        for one in self.contexts(rule.reads, context, pod):
            yield rule.seat(pod, one) if one.node_of(pod) else "the node does not exist"

    def node_names(self) -> list[str]:
        return sorted({name for state in self._states_of("Node") for _, name in state})

    def _distinct(self, kind: str, pod: Pod) -> list[Objects]:
        states = self._states_of(kind)
        if len(states) == 1 or (keys := _keys_read(kind, pod)) is None:
            return states
        layouts = self._layouts if kind == "Node" else [0] * len(states)
        distinct: dict[tuple[int, ...], Objects] = {}
        for state, layout in zip(states, layouts, strict=True):
            distinct.setdefault((layout, *(id(state.get(key)) for key in keys)), state)
        return list(distinct.values())

    @cached_property
    def _layouts(self) -> list[int]:
        """Of other nodes, rules read only the labels. States that agree on those have the same number."""
        states = self._states_of("Node")
        labels = [{key: node["metadata"]["labels"] for key, node in state.items()} for state in states]
        return list(map(labels.index, labels))

    def _states_of(self, kind: str) -> list[Objects]:
        if kind not in self._states:
            oldest, newest = self.observed.oldest[kind], self.observed.newest[kind]
            self._states[kind] = list(self._history.states(kind, oldest, newest))
        return self._states[kind]


def _keys_read(kind: str, pod: Pod) -> list[Key] | None:
    """None if it may be any."""
    if kind in ("Node", "CSINode", "NodeResourceTopology", devices.SLICE, load.METRICS):
        return [("", pod.node)]
    names = {"ReplicaSet": [pod.owner], "PodGroup": [pod.gang], volumes.CLAIM: volumes.claim_names(pod)}
    return [(pod.namespace, name) for name in names[kind]] if kind in names else None


@lru_cache(1 << 15)
def _on(pod: Pod, node_name: str) -> Pod:
    return replace(pod, node=node_name)
