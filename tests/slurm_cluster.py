"""A real Slurm on loopback: one controller, and a `slurmd` for each of a few invented nodes."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

needs_slurm = pytest.mark.skipif(
    not (shutil.which("slurmctld") or os.environ.get("FRAGPACK_REQUIRE_SLURM")),
    reason="Slurm is not installed",
)
# Per node: its GRES, its features, and perhaps its CPUs.
NODES = {
    "a1": ("gpu:a100:4", "ib,nvlink"),
    "a2": ("gpu:a100:4", "ib,nvlink"),
    "a3": ("gpu:a100:4", "ib"),
    "a4": ("gpu:a100:4", "ib"),
    "mixed": ("gpu:v100:2,gpu:t4:2", "eth"),
    "sharded": ("gpu:l4:2,shard:8", "eth"),
}
TOPOLOGY = """\
SwitchName=leaf1 Nodes=a[1-2]
SwitchName=leaf2 Nodes=a[3-4],mixed,sharded
SwitchName=spine Switches=leaf[1-2]
"""
SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0{scheduler}
SlurmdParameters=config_overrides
TopologyPlugin=topology/tree
GresTypes=gpu,shard,gpumem
DefMemPerCPU=1000
ReturnToService=2
PartitionName=DEFAULT MaxTime=1-0 Nodes=ALL
PartitionName=main Default=YES
"""
PARTITIONS = "PartitionName=urgent Nodes=a[1-4] PriorityTier=2\n"


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"PATH": os.environ["PATH"], "SLURM_CONF": str(folder / "slurm.conf")}

    def run(self, command):
        done = subprocess.run(
            shlex.split(command),
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return done.stdout

    def submit(self, options, seconds=600):
        command = f"sbatch --parsable -o /dev/null {options} --wrap 'sleep {seconds}'"
        return self.run(command).strip()

    def dump(self, name, command):
        (self.folder / name).write_text(self.run(command))
        return self.folder / name

    def wait_for(self, command, lines):
        """Wait until the command prints just these lines, in any order."""
        deadline = time.monotonic() + 60
        while (found := set(self.run(command).splitlines())) != set(lines):
            assert time.monotonic() < deadline, f"{command}: {sorted(found)}, not {sorted(lines)}"
            time.sleep(0.2)

    def cancel_all(self):
        self.run(f"scancel --user {getpass.getuser()}")
        self.wait_for("squeue -h", [])


@contextmanager
def running_slurm(folder, nodes=NODES, topology=TOPOLOGY, partitions=PARTITIONS, scheduler=""):
    """`scheduler` has more of `SchedulerParameters`, each after a comma."""
    # Told not to listen everywhere, the daemons listen at the address of the host's name.
    address = socket.gethostbyname(socket.gethostname())
    assert address.startswith("127."), "the host's name must lead to loopback: see /etc/hosts"
    slurm = Slurm(folder)
    _configure(folder, address, nodes, topology, partitions, scheduler)
    with ExitStack() as stack:
        for command in (["slurmctld"], *(["slurmd", "-N", name] for name in nodes)):
            daemon = subprocess.Popen(
                [*command, "-D"],
                env=slurm.environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)
        slurm.wait_for("sinfo -h -o %T", ["idle"])
        stack.callback(slurm.cancel_all)
        yield slurm


def _configure(folder, address, nodes, topology, partitions, scheduler):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((address, 0))) for _ in (0, *nodes)]
        port, *ports = (each.getsockname()[1] for each in sockets)
    settings = SETTINGS.format(
        folder=folder, user=getpass.getuser(), port=port, scheduler=scheduler
    )
    lines, devices = "", ""
    for (name, (gres, features, *cpus)), port in zip(nodes.items(), ports, strict=True):
        lines += (
            f"NodeName={name} NodeHostname=localhost NodeAddr={address} Port={port} Sockets=1 "
            f"CoresPerSocket=16 {' '.join(cpus) or 'ThreadsPerCore=1'} RealMemory=64000 "
            f"Gres={gres} Features={features}\n"
        )
        devices += _devices(folder, name, gres)
    (folder / "slurm.conf").write_text(lines + settings + partitions)
    (folder / "gres.conf").write_text(devices)
    (folder / "topology.conf").write_text(topology)


def _devices(folder, node, gres):
    """The node's lines of gres.conf. Empty files stand for the cards."""
    lines, cards = "", 0
    for name, *kind, count in (entry.split(":") for entry in gres.split(",")):
        if name != "gpu":
            lines += f"NodeName={node} Name={name} Count={count}\n"
            continue
        for card in range(cards, cards := cards + int(count)):
            (file := folder / f"card{card}").touch()
            lines += f"NodeName={node} Name=gpu Type={kind[0]} File={file}\n"
    return lines
