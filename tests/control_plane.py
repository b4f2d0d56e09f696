"""A throw-away Kubernetes control plane on loopback: the real programs, but no kubelet.

A thread stands in for that, and only says that pods which are bound are ready.
"""

import http.client
import json
import os
import secrets
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

BIN = Path(
    os.environ.get("FRAGPACK_KUBERNETES") or Path(__file__).parents[1] / "build/kubernetes", "bin"
)
IS_INSTALLED = (BIN / "kube-apiserver").exists()
KINDS = (
    "nodes,pods,daemonsets,jobs,pvc,pv,storageclasses,priorityclasses,runtimeclasses,pdb,resourcequotas,"
    "resourceslices,resourceclaims,resourceclaimtemplates,deviceclasses"
)
CONTROLLERS = ("deployment", "replicaset", "job", "disruption", "resourceclaim")
# For dynamic MIG.
FEATURES = "--feature-gates DRAPartitionableDevices=true"
PLURALS = {"DeviceClass": "deviceclasses", "PriorityClass": "priorityclasses"}
CLUSTER_WIDE = ("Node", "DeviceClass", "PriorityClass", "ResourceSlice")
MOST_ALLOCATED = {
    "type": "MostAllocated",
    "resources": [
        {"name": "cpu", "weight": 1},
        {"name": "memory", "weight": 1},
        {"name": "nvidia.com/gpu", "weight": 5},
    ],
}


def until(condition, seconds=120):
    """The condition's first true value. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was not met in {seconds} s")
        time.sleep(0.1)
    return value


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class ControlPlane:
    def __init__(self, folder):
        self.folder, self._processes, self._token = Path(folder), [], secrets.token_hex(16)
        self.environment = os.environ | {
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        }
        self.broken_nodes = set()
        """No pod becomes ready on these."""
        self._stopping = threading.Event()
        self._kubelet = threading.Thread(target=self._play_kubelet, daemon=True)

    def __enter__(self):
        try:
            self._start_api_server()
            self._start_scheduler()
            self._start(
                "kube-controller-manager --kubeconfig kubeconfig --secure-port 0 "
                "--leader-elect=false --flex-volume-plugin-dir flex --kube-api-qps 500 "
                f"--controllers {','.join(f'{name}-controller' for name in CONTROLLERS)}"
            )
        except BaseException:
            self.__exit__()
            raise
        self._kubelet.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        if self._kubelet.is_alive():
            self._kubelet.join()
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start(self, command):
        words = command.split()
        with (self.folder / f"{words[0]}.log").open("w") as log:
            process = subprocess.Popen(
                words,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)

    def _start_api_server(self):
        self.port, *ports = free_ports(3)
        clients, peers = (f"http://127.0.0.1:{port}" for port in ports)
        certify = (
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -days 1 "
            "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(
            certify.split(), cwd=self.folder, env=self.environment, check=True, capture_output=True
        )
        certificate = str(self.folder / "certificate")
        self._tls = ssl.create_default_context(cafile=certificate)
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": certificate}
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self._token}}],
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        (self.folder / "tokens").write_text(f"{self._token},test,test,system:masters\n")
        self._start(
            f"etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls {clients} "
            f"--advertise-client-urls {clients} --listen-peer-urls {peers} "
            f"--initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
        )
        self._start(
            f"kube-apiserver --etcd-servers {clients} --bind-address 127.0.0.1 "
            f"--advertise-address 127.0.0.1 --secure-port {self.port} "
            "--endpoint-reconciler-type none --tls-cert-file certificate "
            "--tls-private-key-file key --token-auth-file tokens --authorization-mode RBAC "
            "--service-account-issuer test --service-account-key-file certificate "
            "--service-account-signing-key-file key --service-cluster-ip-range 10.0.0.0/24 "
            f"--disable-admission-plugins ServiceAccount,TaintNodesByCondition {FEATURES}"
        )
        until(self._is_ready)

    def _is_ready(self):
        for process in self._processes:
            if process.poll() is not None:
                raise RuntimeError((self.folder / f"{process.args[0]}.log").read_text()[-2000:])
        with suppress(OSError, AssertionError):
            return self.request("GET", "/readyz") and self.request(
                "GET", "/api/v1/namespaces/default"
            )

    def _start_scheduler(self):
        packing = [{"name": "NodeResourcesFit", "args": {"scoringStrategy": MOST_ALLOCATED}}]
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": "kubeconfig", "qps": 500, "burst": 1000},
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 1,
            "profiles": [
                {"schedulerName": "default-scheduler"},
                {"schedulerName": "most-allocated", "pluginConfig": packing},
            ],
        }
        (self.folder / "scheduler.json").write_text(json.dumps(config))
        self._start(f"kube-scheduler --config scheduler.json --secure-port 0 {FEATURES}")

    def _play_kubelet(self):
        starting = f"{path_of('v1', 'Pod')}?fieldSelector=status.phase=Pending,spec.nodeName!="
        while not self._stopping.wait(0.2):
            # A pod may be deleted meanwhile, or end, and must then not be set running.
            with suppress(OSError, AssertionError):
                for pod in self.request("GET", starting)["items"]:
                    is_ready = pod["spec"]["nodeName"] not in self.broken_nodes
                    own = pod["metadata"]
                    self.set_status(own["name"], "Running", is_ready, own["resourceVersion"])

    def set_status(self, pod, phase, is_ready=False, if_version=None):
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(is_ready)}]}
        precondition = {"metadata": {"resourceVersion": if_version}} if if_version else {}
        patch = {"status": status} | precondition
        self.request("PATCH", f"{path_of('v1', 'Pod')}/{pod}/status", patch)

    def request(self, method, path, body=None):
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls)
        form = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": f"application/{form}"}
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read()
        finally:
            connection.close()
        assert response.status < 300, text
        return json.loads(text) if text.startswith(b"{") else text

    def create(self, *objects):
        for each in objects:
            self.request("POST", path_of(each["apiVersion"], each["kind"]), each)

    def kubectl(self, *arguments):
        done = subprocess.run(
            ["kubectl", *map(str, arguments)], env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def dump(self):
        (path := self.folder / "dump.json").write_text(
            self.kubectl("get", KINDS, "-A", "-o", "json")
        )
        return path

    def pods(self):
        items = self.request("GET", path_of("v1", "Pod"))["items"]
        return {pod["metadata"]["name"]: pod for pod in items}

    def hosts(self):
        """The node of each pod, or None."""
        return {name: pod["spec"].get("nodeName") for name, pod in self.pods().items()}

    def settled(self):
        """The hosts, once the scheduler has bound or turned down each pod that is not gated."""

        def is_settled(pod):
            reasons = {each.get("reason") for each in pod["status"].get("conditions", ())}
            return (
                pod["spec"].get("nodeName")
                or pod["spec"].get("schedulingGates")
                or "Unschedulable" in reasons
            )

        until(lambda: all(map(is_settled, self.pods().values())))
        return self.hosts()

    def cordoned(self):
        nodes = self.request("GET", path_of("v1", "Node"))["items"]
        return {node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")}

    def clear(self):
        self.broken_nodes = set()
        owners = [("apps/v1", "Deployment"), ("apps/v1", "ReplicaSet"), ("batch/v1", "Job")]
        devices = ("ResourceSlice", "ResourceClaim", "ResourceClaimTemplate", "DeviceClass")
        others = [("policy/v1", "PodDisruptionBudget"), ("v1", "Pod"), ("v1", "Node")]
        kinds = (*owners, *others, *(("resource.k8s.io/v1", kind) for kind in devices))
        at_once = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}

        # A controller that lags may replace what was deleted, so sweep until nothing is found.
        def is_clear():
            swept = [self.request("DELETE", path_of(*kind), at_once) for kind in kinds]
            return not any(each["items"] for each in swept)

        until(is_clear)


def path_of(version, kind):
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    scope = "" if kind in CLUSTER_WIDE else "/namespaces/default"
    return f"{root}{scope}/{PLURALS.get(kind, f'{kind.lower()}s')}"
