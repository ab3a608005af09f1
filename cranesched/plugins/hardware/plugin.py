"""The plugins that choose a pod's CPUs and GPUs, in the order in which they run."""

from cranesched.plugins.hardware.cpu_pinning import CpuPinning
from cranesched.plugins.hardware.fragmentation import GpuFragmentation
from cranesched.plugins.hardware.gpu_share import GpuShare
from cranesched.plugins.hardware.gpu_topology import GpuTopology

PLUGINS = (CpuPinning, GpuTopology, GpuFragmentation, GpuShare)
