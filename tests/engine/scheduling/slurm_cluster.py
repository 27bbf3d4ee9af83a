"""A one-node Slurm cluster with its own munge key, configuration and loopback ports."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.helpers import wait_until

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "scancel", "scontrol", "sinfo", "squeue")
# A requeued job waits for `cred_expire` seconds, which is 120 by default.
CONFIG_TEMPLATE = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge.socket,cred_expire=5
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ReturnToService=2
KillWait=120
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=4
PartitionName=main Nodes=node Default=YES State=UP
"""


def get_skip_reason():
    """Return why the cluster cannot run here, or None."""
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]:
        return f"requires Debian's slurm-wlm and munge: {', '.join(missing)} not found"
    try:
        is_loopback = ipaddress.ip_address(_get_host_address()).is_loopback
    except OSError:
        is_loopback = False
    if not is_loopback:
        return "Slurm listens on the host name's address, which is not a loopback address here"
    return None


def run_command(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


@contextmanager
def run_cluster(monkeypatch):
    """Start the daemons, and point Slurm's commands at them through `SLURM_CONF`."""
    with ExitStack() as stack:
        # munged requires that every ancestor of its socket is searchable, and pytest's are not.
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        directory.chmod(0o755)
        _write_configuration(directory)
        for name in list(os.environ):
            if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_", "SINFO_")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("SLURM_CONF", str(directory / "slurm.conf"))
        munge_files = {
            "socket": "socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        munge_options = [f"--{key}={directory}/munge.{value}" for key, value in munge_files.items()]
        stack.enter_context(_run_daemon("munged", "--foreground", *munge_options))
        wait_until((directory / "munge.socket").exists)
        daemons = [
            stack.enter_context(_run_daemon("slurmctld", "-D")),
            stack.enter_context(_run_daemon("slurmd", "-D", "-N", "node")),
        ]
        wait_until(lambda: run_command("sinfo", "--noheader", "--format=%t").strip() == "idle")
        for daemon in daemons:
            for connection in psutil.Process(daemon.pid).net_connections():
                assert ipaddress.ip_address(connection.laddr.ip).is_loopback
        stack.callback(_cancel_jobs)
        yield


def _get_host_address():
    return socket.gethostbyname(socket.gethostname())


def _write_configuration(directory):
    (directory / "munge.key").touch(0o600)
    (directory / "munge.key").write_bytes(os.urandom(128))
    for name in ("state", "spool"):
        (directory / name).mkdir()
    address = _get_host_address()
    with socket.create_server((address, 0)) as first, socket.create_server((address, 0)) as second:
        config = CONFIG_TEMPLATE.format(
            directory=directory, host=socket.gethostname().partition(".")[0], address=address,
            user=getpass.getuser(), controller_port=first.getsockname()[1],
            node_port=second.getsockname()[1],
        )  # fmt: skip
    (directory / "slurm.conf").write_text(config)


@contextmanager
def _run_daemon(name, *arguments):
    """Its log goes to the test's captured stderr."""
    command = [shutil.which(name, path=SEARCH_PATH), *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def _cancel_jobs():
    run_command("scancel", "--partition=main")
    wait_until(lambda: not run_command("squeue", "--noheader"))
