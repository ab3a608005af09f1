"""Turns a set of manifests into the stream of objects that the informers would deliver."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from cranesched.api import constraints, kinds, wire
from cranesched.api.errors import InputError, error_context
from cranesched.api.kind import Kind
from cranesched.api.kinds import Ref
from cranesched.api.pod import Pod, is_finished
from cranesched.api.quantity import PODS
from cranesched.api.scheme import SCHEME
from cranesched.api.storage import kinds as storage
from cranesched.config.load_source import LoadSource
from cranesched.plugins.load.api.node_resource_policy import NODE_RESOURCE_POLICY
from cranesched.plugins.load.api.objects import LOAD_REF, REPORTING_KINDS
from cranesched.plugins.load.api.report import Report
from cranesched.plugins.load.offline import as_amplified, as_report, load_among
from cranesched.sources.controllers.admission import Admission
from cranesched.sources.controllers.device_claims import DeviceClaims
from cranesched.sources.controllers.volume_claims import VolumeClaims
from cranesched.sources.controllers.workloads import WORKLOAD_KINDS, Workloads
from cranesched.sources.manifests.manifest_set import Key, Manifest, ManifestSet
from cranesched.sources.manifests.notes import note_on

_KUBELET_MAX_PODS = wire.Quantity("110")
_LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(slots=True)
class InitialObjects:
    """The objects that an engine starts with, and the time at which it starts."""

    objects: list[tuple[Ref, Any]] = field(default_factory=list)
    # Just after the snapshot, or the newest creation time among the inputs. What has none is created then.
    now_s: float = 0.0
    # What was assumed or left out, for the user to check.
    notes: list[str] = field(default_factory=list)

    def pods(self) -> Iterator[Pod]:
        return (value for ref, value in self.objects if ref.kind is kinds.POD)


def build_initial_objects(manifests: ManifestSet, load_source: LoadSource | None = None) -> InitialObjects:
    """With a source, the inputs' load is read too."""
    return _Builder(manifests).build(load_source)


class _Builder:
    def __init__(self, manifests: ManifestSet) -> None:
        self._manifests = manifests
        self._admission = Admission(manifests)
        self._device_claims = DeviceClaims(manifests)
        self._volume_claims = VolumeClaims(manifests)
        self._workloads = Workloads(manifests, self._volume_claims)
        taken_at_s = manifests.snapshot.taken_at.timestamp() if manifests.snapshot else 0
        newest_s = max((m.body.metadata.created_at_s for m in manifests), default=0)
        self._initial = InitialObjects(now_s=1 + max(newest_s, taken_at_s))
        self._now = datetime.fromtimestamp(min(self._initial.now_s, _LAST_SECOND), UTC)
        self._nodes_without_pods: list[str] = []
        # All are counted before any is made, so that too many are refused quickly.
        self._new_pods: dict[Key, Iterator[wire.Pod]] = {}
        for manifest in manifests:
            if manifest.kind in WORKLOAD_KINDS and not manifest.stored:
                with error_context(manifest):
                    self._new_pods[manifest.key] = self._workloads.new_pods(manifest)

    def build(self, load_source: LoadSource | None) -> InitialObjects:
        namespaces: dict[str, wire.Labels] = {m.namespace: {} for m in self._manifests if m.namespace}
        for manifest in self._manifests:
            if manifest.kind == "Namespace":
                namespaces[manifest.name] = manifest.body.metadata.labels
            elif manifest.stored:
                self._add_stored(manifest, *manifest.stored)
            else:
                with error_context(manifest), self._manifests.hinting(manifest):
                    self._add_manifest(manifest)
        self._initial.objects += self._volume_claims.objects()
        for name, labels in namespaces.items():
            self._add(kinds.NAMESPACE, wire.Object(wire.Metadata(name, labels=labels | {_NAME_LABEL: name})))

        nodes = {manifest.name for manifest in self._manifests.of_kind("Node")}
        placed_on = {value.node_name for ref, value in self._initial.objects if ref.kind is kinds.POD}
        self._note("found no objects in", self._manifests.empty_sources)
        self._note("left out what could not be understood", self._manifests.unreadable)
        self._note("ignored", [f"{count} {kind}" for kind, count in self._manifests.ignored.items()])
        self._note(f"assumed {_KUBELET_MAX_PODS} pods where a node does not say", self._nodes_without_pods)
        self._note("some pods are on nodes that are not among the inputs", sorted(placed_on - nodes - {""}))
        self._note(
            "assumed no overhead for an unknown RuntimeClass", sorted(self._admission.unknown_runtimes)
        )
        for what, claims in self._volume_claims.notes.items():
            self._note(what, claims)
        self._amplify()
        if load_source:
            self._add_load(load_source)
        return self._initial

    def _values(self, *wanted: Kind) -> list[Any]:
        return [value for ref, value in self._initial.objects if ref.kind in wanted]

    def _amplify(self) -> None:
        changed = as_amplified(self._values(kinds.NODE), self._values(NODE_RESOURCE_POLICY))
        self._initial.objects = [
            (ref, changed.get(ref.name, value) if ref.kind is kinds.NODE else value)
            for ref, value in self._initial.objects
        ]
        self._note("assumed that the webhook amplifies", list(changed))

    def _add_load(self, source: LoadSource) -> None:
        initial, nodes = self._initial, self._values(kinds.NODE)
        report = load_among(self._values(*REPORTING_KINDS), nodes, source, initial.now_s)
        if (snapshot := self._manifests.snapshot) and snapshot.load:
            report = as_report(snapshot.load, initial.now_s - 1)
        elif snapshot and report.newest_s() < initial.now_s - source.expiry:
            report = Report()
        initial.now_s = max(initial.now_s, report.newest_s() + 1)
        initial.objects.append((LOAD_REF, report))
        measured = {name for readings in report.nodes.values() for name in readings}
        self._note("found no fresh load for", [node.name for node in nodes if node.name not in measured])

    def _add_stored(self, manifest: Manifest, kind: Kind, value: Any) -> None:
        metadata = manifest.body.metadata
        if kind in (storage.CLAIM, storage.VOLUME):
            self._volume_claims.add_stored(value)
        elif kind in SCHEME.kinds:
            self._initial.objects.append((Ref(kind, metadata.namespace, metadata.name, metadata.uid), value))

    def _add_manifest(self, manifest: Manifest) -> None:
        if manifest.kind in WORKLOAD_KINDS:
            with error_context("spec.selector"):
                if controller := self._workloads.controller(manifest):
                    self._initial.objects.append(controller)
            if manifest.kind == "Deployment":
                self._add(kinds.DEPLOYMENT, manifest.body)
            for pod in self._new_pods[manifest.key]:
                with error_context("spec.template"):
                    self._add_pod(pod)
        elif manifest.kind == "Pod":
            if is_finished(manifest.body):
                metadata = replace(manifest.body.metadata, uid=f"{manifest.namespace}/{manifest.name}")
                self._add(kinds.FINISHED_POD, replace(manifest.body, metadata=metadata))
            else:
                self._add_pod(manifest.body)
        elif manifest.kind == "Node":
            self._add_node(manifest.body)
        elif manifest.kind == "PersistentVolumeClaim":
            self._volume_claims.add_claim(manifest.body)
        elif manifest.kind == "PersistentVolume":
            self._volume_claims.add_volume(manifest.body)
        elif (kind := SCHEME.kind_of(manifest.kind, manifest.api_version)) and kind.only_namespace in (
            "",
            manifest.namespace,
        ):
            self._add(kind, replace(manifest.body, metadata=self._dated(manifest.body.metadata)))

    def _dated(self, metadata: wire.Metadata) -> wire.Metadata:
        return metadata if metadata.creation_timestamp else replace(metadata, creation_timestamp=self._now)

    def _add_node(self, node: wire.Node) -> None:
        allocatable = node.status.allocatable or node.status.capacity
        if PODS not in allocatable:
            self._nodes_without_pods.append(node.metadata.name)
            allocatable = allocatable | {PODS: node.status.capacity.get(PODS, _KUBELET_MAX_PODS)}
        self._add(kinds.NODE, replace(node, status=replace(node.status, allocatable=allocatable)))

    def _add_pod(self, pod: wire.Pod) -> None:
        metadata, spec = pod.metadata, self._admission.admit(pod.metadata, pod.spec)
        # Copied manifests repeat UIDs, and typed ones have none.
        uid = f"{metadata.namespace}/{metadata.name}"
        stored = replace(metadata if spec.node_name else self._dated(metadata), uid=uid)
        # There is no clock to say how far off that is, so it is about to leave.
        if metadata.deletion_timestamp:
            stored = replace(stored, deletion_timestamp=self._now)
        self._volume_claims.add_ephemeral(pod)
        pod, claims = self._device_claims.for_pod(replace(pod, metadata=stored, spec=spec))
        for kind, claim in claims:
            self._add(kind, claim)
        fault = self._add(kinds.POD, pod).shape.validation_error
        if not metadata.uid:  # It has not been through the API server's validation.
            if fault:
                raise InputError(fault)
            constraints.node_affinity(
                spec.affinity.node_affinity, {}, path="spec.affinity.nodeAffinity", strict=True
            )

    def _add(self, kind: Kind, body: wire.Object) -> Any:
        metadata, value = body.metadata, kind.convert(body)
        self._initial.objects.append((Ref(kind, metadata.namespace, metadata.name, metadata.uid), value))
        return value

    def _note(self, what: str, items: list[str]) -> None:
        if items:
            self._initial.notes.append(note_on(what, items))
