"""From what the user named to a filled engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from cranesched.engine.engine import Engine
from cranesched.engine.load_needs import load_needs
from cranesched.model import wire
from cranesched.model.config import config_from_documents
from cranesched.model.errors import blaming
from cranesched.model.manifests.changes.edit import Effects, make_changes
from cranesched.model.manifests.changes.request import NO_CHANGES, Changes
from cranesched.model.manifests.inventory import Inventory
from cranesched.model.manifests.notes import note_on
from cranesched.model.manifests.scenario import Scenario, build_scenario
from cranesched.model.pod import Pod, pod_from_wire
from cranesched.survey import configuration
from cranesched.survey.capture import Progress, capture
from cranesched.survey.configuration import Choice
from cranesched.survey.connection import Connection
from cranesched.survey.field_check import find_mistakes

_MAX_WARNINGS = 20
_NO_EXTENDERS = (
    "extenders are not called offline: their scores are left out, and a pod that one has to filter stays "
    "pending unless that extender is ignorable"
)


@dataclass(frozen=True, slots=True)
class Sources:
    # Files, folders, snapshots, or `-`. An object in a file replaces the cluster's of the same name.
    paths: Sequence[Path] = ()
    # None reads no cluster.
    cluster: Connection | None = None
    config: Path | None = None
    # For objects that name none.
    namespace: str = "default"
    # Files and folders whose objects replace any of the same name.
    applied: Sequence[Path] = ()


@dataclass(frozen=True, slots=True)
class Situation:
    """The engine has been told of every object, and has decided nothing."""

    engine: Engine
    scenario: Scenario
    # Which configuration is in force, what could not be seen, and what was assumed.
    notes: list[str]
    effects: Effects

    @property
    def now_s(self) -> float:
        return self.scenario.now_s

    def pod(self, namespace: str, name: str) -> Pod | None:
        """With a node or without."""
        found = (pod for pod in self.scenario.pods() if pod.name == name and pod.namespace == namespace)
        return next(found, None)

    def successor_of(self, victim: Pod) -> Pod | None:
        """None for one with claims of its own, since those would have to be made anew as well."""
        pod = None if victim.shape.claimant else self.effects.successors.named(victim.namespace, victim.name)
        if pod is None or pod.spec.node_name:
            return None
        # The victim's spec has been through admission, which a file's has not.
        metadata = replace(pod.metadata, uid=f"{victim.uid}+")
        return replace(pod_from_wire(wire.Pod(metadata, victim.shape.spec)), created_at_s=self.now_s)


def gather(sources: Sources, progress: Progress) -> tuple[Inventory, Choice]:
    """Raises InputError or KubeError. It runs an event loop of its own, so from another use a thread."""
    choice = configuration.given(sources.config) if sources.config else None
    if choice:
        choice.engine()  # A mistake in it is reported before a long read, as is one in a file.
    inventory = Inventory(sources.namespace, find_mistakes)
    for path in sources.paths:
        progress(f"Reading {path}")
        inventory.add_path(path)
    for path in sources.applied:
        inventory.apply_path(path)
    if sources.cluster:
        live = capture(sources.cluster, sources.namespace, choice, progress, is_for_file=False)
        inventory.add_snapshot(live, source="cluster")
    if (snapshot := inventory.snapshot) and snapshot.configuration and not choice:
        with blaming(f"{inventory.snapshot_source}: configuration"):
            choice = Choice(config_from_documents(snapshot.configuration), snapshot.configuration_source)
    return inventory, choice or configuration.defaults()


def field_warnings(inventory: Inventory) -> list[str]:
    """About the fields and resource names that were left out because Kubernetes has no such name."""
    found = [f"{culprit}: {one}" for culprit, mistakes in inventory.mistakes.items() for one in mistakes]
    more = len(found) - _MAX_WARNINGS
    return found if more <= 0 else [*found[:_MAX_WARNINGS], f"and {more:,} more such mistakes"]


def situation_of(
    inventory: Inventory, choice: Choice, progress: Progress, changes: Changes = NO_CHANGES
) -> Situation:
    progress("Indexing")
    engine = choice.engine()
    effects = make_changes(inventory, changes)
    needs = load_needs(engine)
    scenario = build_scenario(inventory, needs.source if needs else None)
    for ref, value in scenario.objects:
        engine.observe(ref, value, scenario.now_s)
    engine.refresh(scenario.now_s)

    notes = [warning for profile in engine.profiles.values() for warning in profile.warnings]
    if choice.config.extenders:
        notes.append(_NO_EXTENDERS)
    if inventory.snapshot:
        notes = [f"configuration: {choice.source}", *notes, *inventory.snapshot.notes]
        named = {pod.shape.spec.scheduler_name for pod in scenario.pods() if not pod.node_name}
        if others := sorted(named - engine.profiles.keys()):
            notes.append(note_on(f"profile {next(iter(engine.profiles))} stands in for scheduler", others))
    return Situation(
        engine, scenario, field_warnings(inventory) + notes + effects.notes + scenario.notes, effects
    )
