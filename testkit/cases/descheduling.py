"""Small clusters in virtual time, with the descheduler on. Nodes have 100 CPUs, so a CPU is a percent."""

from testkit import builders as b
from testkit.load import descheduler
from testkit.policies import pool_node
from testkit.sim_cluster import App, SimCluster

GIB = 2**30
CYCLE_S = 180


def with_descheduler(loads, *objects, lag_s=30, is_load_aware=True, extenders=(), **settings):
    """`loads` is what runs on each node beside the apps: its CPU, or its CPU and memory."""
    args = {"usageThresholds": {"cpu": 60, "memory": 60}}
    profile = b.with_args(LoadAwareScheduling=args) if is_load_aware else {}
    cluster = SimCluster(
        *(pool_node(name, "100", memory="100Gi") for name in loads),
        *objects,
        lag_s=lag_s,
        config=b.configuration(profile, extenders=list(extenders)),
        companions=[descheduler(**settings)],
    )
    for name, load in loads.items():
        cluster.background[name] = _amounts(load)
    return cluster


def with_hot_nodes(loads, *objects, hotNodes=None, **settings):
    hot_nodes = {"evictionWatermark": {"cpu": 80, "memory": 80}} | (hotNodes or {})
    return with_descheduler(loads, *objects, hotNodes=hot_nodes, **settings)


def app(name, usage=0, cpu="1", *, kind="ReplicaSet", is_evictable=True, startup_s=10, **fields):
    template = b.pod("", cpu, **fields)
    return App(name, template, _amounts(usage), kind=kind, is_evictable=is_evictable, startup_s=startup_s)


def evicted(cluster):
    return [move.pod.shape.workload[2] for move in cluster.evictions]


def cpu_of(cluster):
    return {name: round(cpu / 1000) for name, (cpu, _) in cluster.usage().items()}


def _amounts(load):
    cpu, memory = load if isinstance(load, tuple) else (load, 0)
    return cpu * 1000, memory * GIB
