"""A PodDisruptionBudget."""

from cranesched.api import selectors, wire
from cranesched.api.selectors import EVERYTHING, NOTHING, Selector, Value


class Budget(Value):
    """What scheduling reads from a PodDisruptionBudget."""

    selector: Selector
    allowed: int
    # Pods, by name, that the Eviction API has already charged to it.
    disrupted: frozenset[str]
    # If so, the Eviction API applies it to every pod of its namespace.
    selects_all: bool


def budget_from_wire(budget: wire.Budget) -> Budget:
    selector = selectors.from_label_selector(budget.spec.selector)
    return Budget(
        # kube-scheduler's preemption charges nothing to a budget that selects every pod.
        NOTHING if selector == EVERYTHING else selector,
        budget.status.disruptions_allowed,
        frozenset(budget.status.disrupted_pods),
        selector == EVERYTHING,
    )
