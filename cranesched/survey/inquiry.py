"""Explanations of the pods that were surveyed, by name."""

from collections.abc import Iterator

from msgspec.structs import replace

from cranesched.engine.explain.explainer import explain, explain_simulated
from cranesched.engine.explain.explanation import Cause, Explanation
from cranesched.engine.simulation import Simulation
from cranesched.model.errors import InputError, quote
from cranesched.model.manifests.notes import note_on
from cranesched.model.pod import Pod
from cranesched.survey.capture import Progress
from cranesched.survey.instructions import with_instructions
from cranesched.survey.situation import Sources, gather, situation_of

_UNSEEN = Cause("PodsUnseen", None, "other namespaces' pods could not be seen")


class Inquiry:
    """A cluster is taken as it stands. Manifests are first scheduled, as `simulate` would schedule them."""

    is_stale = False

    def __init__(self, sources: Sources, progress: Progress = lambda _: None) -> None:
        """Raises InputError or KubeError."""
        inventory, choice = gather(sources, progress)
        has_manifests = bool(inventory.overrides) or any(not manifest.stored for manifest in inventory)
        self.situation = situation = situation_of(inventory, choice, progress)
        self.engine, self.notes = situation.engine, situation.notes
        self._lacks_pods = bool(inventory.snapshot and inventory.snapshot.lacks_pods)
        self._connection = None if has_manifests else sources.cluster
        self._simulation = Simulation(situation.engine, situation.now_s) if has_manifests else None
        if self._simulation:
            progress("Scheduling")
            self._simulation.run(situation.scenario.pods())
        self.now_s = self.engine.cluster.now_s

    def waiting(self) -> Iterator[Pod]:
        placed = self.engine.cluster.pods
        return (pod for pod in self.situation.scenario.pods() if not pod.node_name and pod.uid not in placed)

    def explain(self, namespace: str, name: str) -> Explanation:
        """Raises InputError if there is no such pod."""
        if (pod := self.situation.pod(namespace, name)) is None:
            keys = sorted((one.key for one in self.waiting()), key=lambda key: name not in key)
            hint = note_on("these are waiting", keys) if keys else "none is waiting"
            raise InputError(f"namespace {quote(namespace)} has no unfinished pod {quote(name)}; {hint}")
        if self._simulation:
            found = explain_simulated(self.engine, pod, self._simulation)
        else:
            found = explain(self.engine, pod, self.now_s)
        if self._lacks_pods:
            summary = f"Other namespaces' pods could not be seen, so this may be wrong. {found.summary}"
            found = replace(found, summary=summary, causes=(*found.causes, _UNSEEN))
        return replace(with_instructions(found, self._connection), notes=tuple(self.notes))
