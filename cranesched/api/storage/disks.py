"""What counts against a node's attach limit. In-tree disks count under the CSI driver that replaced them."""

from typing import NamedTuple

from cranesched.api import wire
from cranesched.api.storage.wire import VolumeSpec

_EBS, _GCE, _AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
_CINDER, _PORTWORX = "cinder.csi.openstack.org", "pxd.portworx.com"
_CSI_DRIVERS = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/gce-pd": _GCE,
    "kubernetes.io/azure-disk": _AZURE,
    "kubernetes.io/cinder": _CINDER,
    "kubernetes.io/portworx-volume": _PORTWORX,
}


class Disk(NamedTuple):
    """An attached disk, identified by its CSI driver and handle."""

    driver: str
    handle: str


def driver_of(provisioner: str) -> str:
    return _CSI_DRIVERS.get(provisioner, provisioner)


def in_tree_disk(source: wire.Volume | VolumeSpec) -> Disk | None:
    if source.aws_elastic_block_store:  # It may be written as aws://ZONE/ID.
        return Disk(_EBS, source.aws_elastic_block_store.volume_id.rpartition("/")[2])
    if source.gce_persistent_disk:
        return Disk(_GCE, source.gce_persistent_disk.pd_name)
    if source.azure_disk:
        return Disk(_AZURE, source.azure_disk.disk_uri)
    if source.cinder:
        return Disk(_CINDER, source.cinder.volume_id)
    if source.portworx_volume:
        return Disk(_PORTWORX, source.portworx_volume.volume_id)
    return None
