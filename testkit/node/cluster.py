"""Starts a control plane, containerd, a kubelet and kube-proxy, set up much as kubeadm would."""

import base64
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from cranesched.sandbox import tools
from cranesched.sandbox.api import ApiError
from cranesched.sandbox.control_plane import ControlPlane
from cranesched.sandbox.processes import ProcessGroup
from testkit.node import downloads, images, isolation
from testkit.node.isolation import FOLDER, NODE_ADDRESS, NODE_NAME
from testkit.waiting import eventually

NODE = f"/api/v1/nodes/{NODE_NAME}"
STATIC_PODS = Path("/etc/kubernetes/manifests")
# What the node offers, on a machine of any size.
CPU_MILLI, MEMORY_MI = 2000, 4096
_POD_RANGE, _SERVICE_RANGE, _API_SERVICE = "198.51.100.0/24", "203.0.113.0/24", "203.0.113.1"
_CONTROLLERS = (
    "deployment,replicaset,disruption,garbagecollector,serviceaccount,root-ca-cert-publisher,endpointslice,"
    "nodelifecycle"
)


class Cluster:
    """The running programs, and an administrator's access to them."""

    def __init__(self, group):
        self._plane = ControlPlane(tools.kubernetes(print), group)
        self._group = group
        self._kube_scheduler = None
        self.api = self._plane.api
        self.token = self._plane.token
        self.kubeconfig = self._plane.kubeconfig

    def kubectl(self, *arguments, stdin=""):
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={FOLDER / 'kubectl'}"]
        return _output(self._plane.programs / "kubectl", *options, *arguments, stdin=stdin)

    def ctr(self, *arguments):
        return _output("ctr", "--namespace=k8s.io", *arguments)

    def logs(self):
        """Those of the cluster's own programs, by name."""
        return {path.stem: path.read_text(errors="replace") for path in self._group.folder.glob("*.log")}

    def start_kube_scheduler(self):
        command = [self._plane.programs / "kube-scheduler", "--kubeconfig=/etc/kubernetes/scheduler.conf"]
        self._kube_scheduler = self._group.start("kube-scheduler", [*command, "--secure-port=0"])

    def stop_kube_scheduler(self):
        self._kube_scheduler.popen.terminate()
        self._kube_scheduler.popen.wait(60)

    def start(self):
        self._plane.start_etcd()
        self._start_apiserver()
        self._start_containerd()
        eventually(lambda: self._find("/api/v1/namespaces/default/services/kubernetes"), timeout_s=120)
        self._start_controllers()
        self._write_kubeconfig("scheduler", "system:kube-scheduler")
        self.start_kube_scheduler()
        self._start_kubelet()
        self._start_kube_proxy()
        eventually(lambda: (node := self._find(NODE)) and not node["spec"].get("taints"), timeout_s=120)

    def _start_apiserver(self):
        plane = self._plane
        addresses = ("127.0.0.1", NODE_ADDRESS, _API_SERVICE)
        certificate, key = plane.authority.issue("kube-apiserver", addresses=addresses)
        _, signing_key = plane.authority.issue("service-accounts")
        command = [
            plane.programs / "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{plane.etcd_port}",
            f"--advertise-address={NODE_ADDRESS}",
            f"--secure-port={plane.port}",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={plane.authority.certificate}",
            f"--token-auth-file={_write('tokens.csv', f'{plane.token},admin,admin,system:masters')}",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            "--kubelet-preferred-address-types=InternalIP",
            f"--service-account-issuer=https://{_API_SERVICE}",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            f"--service-cluster-ip-range={_SERVICE_RANGE}",
        ]
        self._group.start("kube-apiserver", command)

    def _start_controllers(self):
        command = [
            self._plane.programs / "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={_CONTROLLERS}",
            f"--root-ca-file={self._plane.authority.certificate}",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        self._group.start("kube-controller-manager", command)

    def _start_containerd(self):
        addresses = {"type": "host-local", "subnet": _POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]}
        network = {"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": addresses}
        settings = f"""
            version = 2
            root = "{FOLDER}/containerd"
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{images.PLAIN}"
            # A profile would be loaded into the machine's kernel, and stay there.
            disable_apparmor = true
            restrict_oom_score_adj = true
            cni.bin_dir = "{downloads.CNI_PLUGINS}"
            cni.conf_dir = "{_write("cni/pods.conf", json.dumps(network)).parent}"
        """
        self._group.start("containerd", ["containerd", f"--config={_write('containerd.toml', settings)}"])

    def _start_kubelet(self):
        STATIC_PODS.mkdir()
        reserved = {
            "cpu": f"{os.cpu_count() * 1000 - CPU_MILLI}m",
            "memory": str(psutil.virtual_memory().total - (MEMORY_MI << 20)),
        }
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "staticPodPath": str(STATIC_PODS),
            "volumePluginDir": str(FOLDER / "volume-plugins"),
            "cgroupRoot": isolation.cgroup_root(),
            "systemReserved": reserved,
            # CPUs are counted but not enforced, so that replicas with small requests still start quickly.
            "cpuCFSQuota": False,
            "evictionHard": {"memory.available": "0%"},
            "localStorageCapacityIsolation": False,
            "imageGCHighThresholdPercent": 100,
            "protectKernelDefaults": True,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "resolvConf": "",
            "clusterDNS": [NODE_ADDRESS],  # Nothing answers there, but it spares a warning for each pod.
            "kubeAPIQPS": 500,
            "kubeAPIBurst": 1000,
            "nodeStatusUpdateFrequency": "2s",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
        }
        command = [
            downloads.node_programs() / "kubelet",
            f"--config={_write('kubelet.json', json.dumps(settings))}",
            f"--kubeconfig={self._write_kubeconfig('kubelet', f'system:node:{NODE_NAME}', 'system:nodes')}",
            f"--node-ip={NODE_ADDRESS}",
        ]
        self._group.start("kubelet", command)

    def _start_kube_proxy(self):
        command = [
            downloads.node_programs() / "kube-proxy",
            f"--kubeconfig={self._write_kubeconfig('proxy', 'system:kube-proxy')}",
            "--proxy-mode=nftables",
            # Any other value would change a setting of the whole machine.
            "--conntrack-max-per-core=0",
        ]
        self._group.start("kube-proxy", command)

    def _write_kubeconfig(self, name, user, *groups):
        """As kubeadm's are: only root may read it, and it names no other file."""
        authority = self._plane.authority
        certificate, key, trusted = (
            base64.b64encode(path.read_bytes()).decode()
            for path in (*authority.issue(user, *groups), authority.certificate)
        )
        cluster = {
            "server": f"https://{NODE_ADDRESS}:{self._plane.port}",
            "certificate-authority-data": trusted,
        }
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [
                {"name": name, "user": {"client-certificate-data": certificate, "client-key-data": key}}
            ],
        }
        path = Path(f"/etc/kubernetes/{name}.conf")
        path.touch(0o600)
        path.write_text(json.dumps(content))
        return path

    def _find(self, path):
        with suppress(OSError, ApiError):
            return self.api.get(path)


@contextmanager
def real_cluster():
    """A cluster whose node is Ready and has both images."""
    isolation.prepare()
    with closing(ProcessGroup()) as group, ThreadPoolExecutor() as pool:
        archives = pool.submit(images.build)
        cluster = Cluster(group)
        try:
            cluster.start()
        except AssertionError:
            for name, text in cluster.logs().items():
                print(f"--- {name}\n{text[-3000:]}")
            raise
        for archive in archives.result():
            cluster.ctr("images", "import", archive)
        yield cluster


def _write(name, text):
    path = FOLDER / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def _output(*command, stdin=""):
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
