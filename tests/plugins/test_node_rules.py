"""The rules that read only the node: cordons, taints, node affinity and images."""

import pytest

from testkit.builders import (
    container,
    expression,
    node,
    node_affinity,
    node_term,
    owned_by,
    pod,
    taint,
    with_args,
)
from testkit.core import Core


def test_a_cordoned_node_takes_only_pods_that_tolerate_it():
    core = Core(node("a", unschedulable=True))
    assert core.reasons(pod()) == {"node(s) were unschedulable": 1}
    assert core.feasible(pod(tolerations=[{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]))


@pytest.mark.parametrize(
    ("toleration", "feasible"),
    [
        ({"key": "other", "operator": "Exists"}, ["soft"]),
        ({"operator": "Exists"}, ["evicts", "repels", "soft"]),
        ({"key": "k", "value": "v"}, ["evicts", "repels", "soft"]),
        ({"key": "k", "operator": "Equal", "value": "w"}, ["soft"]),
        ({"key": "k", "operator": "Exists", "effect": "NoExecute"}, ["evicts", "soft"]),
    ],
)
def test_taints(toleration, feasible):
    effects = {"repels": "NoSchedule", "evicts": "NoExecute", "soft": "PreferNoSchedule"}
    core = Core(*(node(name, taints=[taint("k", effect, "v")]) for name, effect in effects.items()))
    assert core.feasible(pod(tolerations=[toleration])) == feasible


def test_soft_taints_lower_the_score():
    soft = [taint(key, "PreferNoSchedule") for key in "xyz"]
    core = Core(node("a"), node("b", taints=soft[:1]), node("c", taints=soft))
    assert core.scores(pod())["TaintToleration"] == {"a": 300, "b": 3 * 67, "c": 0}


LABELLED = (
    node("a", labels={"gen": "3"}),
    node("b", labels={"gen": "10"}),
    node("c", labels={"gen": "x"}),
    node("d"),
)


def named(operator, name):
    return expression("metadata.name", operator, name)


@pytest.mark.parametrize(
    ("terms", "feasible"),
    [
        ([node_term(expression("gen", "In", "3", "x"))], "ac"),
        ([node_term(expression("gen", "NotIn", "3"))], "bcd"),
        ([node_term(expression("gen", "Exists"))], "abc"),
        ([node_term(expression("gen", "DoesNotExist"))], "d"),
        ([node_term(expression("gen", "Gt", "3"))], "b"),
        ([node_term(expression("gen", "Lt", "10"))], "a"),
        ([node_term(expression("gen", "Gt", "x"))], ""),
        ([node_term(expression("gen", "Exists"), fields=[named("NotIn", "a")])], "bc"),
        ([node_term(fields=[named("In", "a")]), node_term(fields=[named("In", "d")])], "ad"),
        ([node_term(fields=[named("In", "a"), named("In", "b")])], ""),
        ([node_term()], ""),
    ],
)
def test_required_node_affinity(terms, feasible):
    assert Core(*LABELLED).feasible(pod(affinity=node_affinity(*terms))) == list(feasible)


def test_the_selector_the_terms_and_the_profile_must_all_agree():
    added = node_affinity(node_term(expression("gen", "Exists")))["nodeAffinity"]
    core = Core(*LABELLED, profile=with_args(NodeAffinity={"addedAffinity": added}))
    manifest = pod(
        nodeSelector={"gen": "3"}, affinity=node_affinity(node_term(expression("gen", "NotIn", "x")))
    )
    assert core.feasible(manifest) == ["a"]
    assert core.reasons(manifest) == {
        "node(s) didn't match scheduler-enforced node affinity": 1,
        "node(s) didn't match Pod's node affinity/selector": 2,
    }


def test_preferred_node_affinity():
    preferred = [(10, node_term(expression("gen", "Exists"))), (30, node_term(expression("gen", "In", "3")))]
    scores = Core(*LABELLED).scores(pod(affinity=node_affinity(preferred=preferred)))
    assert scores["NodeAffinity"] == {"a": 200, "b": 50, "c": 50, "d": 0}


def test_an_image_counts_by_its_size_and_by_how_many_nodes_hold_it():
    core = Core(node("a", images={"host:5000/big:latest": 1000 << 20}), node("b"))
    scores = core.scores(pod(containers=[container(image="host:5000/big")]))
    assert scores["ImageLocality"] == {"a": 100 * (500 - 23) // (1000 - 23), "b": 0}


@pytest.mark.parametrize(
    ("own_node", "ending"),
    [
        ([node("a", "1", "1Gi")], "a: Insufficient cpu, Insufficient memory."),
        ([node("a", taints=[taint("t")])], "a: node(s) had untolerated taint(s)."),
        ([], "a, which does not exist."),
    ],
)
def test_a_daemon_pods_message_adds_its_node_and_what_that_lacks(own_node, ending):
    affinity = node_affinity(node_term(fields=[expression("metadata.name", "In", "a")]))
    daemon = pod("daemon", "2", "2Gi", affinity=affinity, metadata=owned_by("DaemonSet", "agent"))
    core = Core(*own_node, node("b"), daemon, pod("plain", "2", "2Gi", affinity=affinity))
    core.run()
    assert core.messages["daemon"] == f"{core.messages['plain']} The pod can run only on node {ending}"
