"""A real `slurmdbd` and its MariaDB on loopback, for the cluster of `slurm_cluster`."""

import getpass
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

SLURMDBD = """\
AuthType=auth/none
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdAddr={address}
DbdPort={port}
SlurmUser={user}
PidFile={folder}/slurmdbd.pid
LogFile={folder}/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
StorageUser={user}
"""
SETTINGS = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost={address}
AccountingStoragePort={port}
AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/shard
"""


@contextmanager
def running_accounting(folder):
    """Yield the lines for slurm.conf."""
    address, user = socket.gethostbyname(socket.gethostname()), getpass.getuser()
    assert address.startswith("127."), "the host's name must lead to loopback: see /etc/hosts"
    with socket.create_server((address, 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        port, database_port = one.getsockname()[1], two.getsockname()[1]
    (folder / "database").mkdir()
    conf = folder / "slurmdbd.conf"
    conf.write_text(
        SLURMDBD.format(
            address=address, port=port, user=user, folder=folder, database_port=database_port
        )
    )
    conf.chmod(0o600)
    # Without grant tables, an empty folder will do for a database.
    database = (
        f"mariadbd --no-defaults --user={user} --datadir={folder}/database --skip-grant-tables "
        f"--socket=socket --bind-address=127.0.0.1 --port={database_port} --innodb-log-file-size=8M"
    )
    environment = {"PATH": os.environ["PATH"], "SLURM_CONF": str(folder / "slurm.conf")}
    with ExitStack() as stack:
        for command, at in (
            (database, ("127.0.0.1", database_port)),
            ("slurmdbd -D", (address, port)),
        ):
            daemon = subprocess.Popen(
                command.split(),
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)
            _wait_until_it_listens(daemon, at)
        yield SETTINGS.format(address=address, port=port)


def _wait_until_it_listens(daemon, at):
    deadline = time.monotonic() + 60
    while True:
        with socket.socket() as client:
            if client.connect_ex(at) == 0:
                return
        assert daemon.poll() is None, f"{daemon.args[0]} has ended"
        assert time.monotonic() < deadline, f"{daemon.args[0]} does not listen"
        time.sleep(0.1)
