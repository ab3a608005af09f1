"""How many more disruptions each PodDisruptionBudget allows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from cranesched.api.budget import Budget
from cranesched.api.pod import Pod
from cranesched.api.shape import Shape
from cranesched.cache.selector_index import SelectorIndex

# An eviction may leave the status as it was, as when the victim was not Ready, and then no update comes.
_UPDATE_WITHIN_S = 20.0


@dataclass(slots=True, eq=False)
class BudgetState:
    """One PodDisruptionBudget, with our evictions that its status may not show yet."""

    budget: Budget
    is_running: Callable[[str], bool]
    now_s: Callable[[], float]
    # Our victims that the status may not reflect yet, by UID, with how long to wait for an update.
    charges: dict[str, float] = field(default_factory=dict)

    @property
    def allowed(self) -> int:
        """A charge lapses once both the victim's deletion and an update have been seen, in either order."""
        if self.charges:
            self.charges = {
                uid: until_s
                for uid, until_s in self.charges.items()
                if self.now_s() < until_s or self.is_running(uid)
            }
        return self.budget.allowed - len(self.charges)


class Budgets:
    """All PodDisruptionBudgets, indexed by the pods that they select."""

    def __init__(self, is_running: Callable[[str], bool], now_s: Callable[[], float]) -> None:
        self.accounts: dict[tuple[str, str], BudgetState] = {}
        # Rises when the pods that a budget covers may have changed.
        self.generation = 0
        self._is_running = is_running
        self._now_s = now_s
        self._index: SelectorIndex[BudgetState] = SelectorIndex()
        self._blankets: dict[tuple[str, str], BudgetState] = {}

    def put(self, namespace: str, name: str, budget: Budget | None) -> None:
        account = self.accounts.get((namespace, name))
        if (
            account
            and budget
            and (account.budget.selector, account.budget.selects_all) == (budget.selector, budget.selects_all)
        ):
            account.budget = budget
            account.charges = dict.fromkeys(filter(self._is_running, account.charges), -math.inf)
            return
        self.generation += 1
        if account:
            self._index.discard(self.accounts.pop((namespace, name)))
            self._blankets.pop((namespace, name), None)
        if budget:
            account = self.accounts[namespace, name] = BudgetState(budget, self._is_running, self._now_s)
            self._index.add(account, budget.selector, namespace)
            if budget.selects_all:
                self._blankets[namespace, name] = account

    def covering(self, shape: Shape) -> list[BudgetState]:
        return list(self._index.matching(shape.namespace, shape.labels)) if shape.labels else []

    def enforced_on(self, shape: Shape) -> list[BudgetState]:
        """The budgets that the Eviction API applies: unlike `covering`, also those that select all pods."""
        blankets = [
            account for (namespace, _), account in self._blankets.items() if namespace == shape.namespace
        ]
        return [*self._index.matching(shape.namespace, shape.labels), *blankets]

    def violating(self, pods: Iterable[Pod]) -> set[str]:
        """The UIDs of those that would overdraw a budget, were they all evicted in this order."""
        spent: Counter[BudgetState] = Counter()
        uids = set()
        for pod in pods:
            for account in self._charged_by(pod):
                spent[account] += 1
                if spent[account] > account.allowed:
                    uids.add(pod.uid)
        return uids

    def charge(self, victim: Pod) -> None:
        """Counts the victim against its budgets until their status shows the eviction."""
        for account in self._charged_by(victim):
            account.charges[victim.uid] = self._now_s() + _UPDATE_WITHIN_S

    def refund(self, victim: Pod) -> None:
        for account in self.covering(victim.shape):
            account.charges.pop(victim.uid, None)

    def _charged_by(self, pod: Pod) -> list[BudgetState]:
        if pod.terminating:
            return []
        return [account for account in self.covering(pod.shape) if pod.name not in account.budget.disrupted]
