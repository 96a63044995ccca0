"""A real one-node Slurm on loopback, with its own ports, key and folders."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

MAX_ARRAY_SIZE = 4
CONFIGURATION = """
ClusterName=tiny
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=4000
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MaxArraySize={largest}
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=16000
PartitionName=tiny Nodes={host} Default=YES
"""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the wait was in vain"
        time.sleep(0.1)


def ask(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def queued():
    """The jobs that have not ended."""
    return ask("squeue", "--noheader", "--array", "--format=%i").split()


@contextmanager
def running_slurm():
    """Start the daemons and yield the path that SLURM_CONF must hold. Skips the test where that cannot be done."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    programs = {name: shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd", "sbatch")}
    if not all(programs.values()):
        pytest.skip("Slurm is not installed: apt-get install slurmctld slurmd slurm-client munge")
    # The daemons listen on the address of the machine's name.
    address = socket.gethostbyname(socket.gethostname())
    if not address.startswith("127."):
        pytest.skip("this machine's name is not a loopback address, and Slurm would listen on the network")

    with ExitStack() as stack:
        # pytest's own folders can be too long for a socket's path.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        file = _configure(folder, address)
        environment = os.environ | {"SLURM_CONF": str(file)}
        log, daemons = stack.enter_context((folder / "daemons.log").open("w")), []

        def start(name, *words):
            daemons.append(subprocess.Popen([programs[name], *words], env=environment, stdout=log, stderr=log))
            stack.callback(_stop, daemons[-1])

        def call(*words):
            assert all(daemon.poll() is None for daemon in daemons), (folder / "daemons.log").read_text()
            return subprocess.run(words, env=environment, capture_output=True, text=True, check=False).stdout

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: call("sinfo", "--noheader", "--format=%T").strip() == "idle")
        try:
            yield file
        finally:
            call("scancel", "--partition=tiny")
            wait_until(lambda: not call("squeue", "--noheader"))


def _configure(folder, address):
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as other:
        ports = one.getsockname()[1], other.getsockname()[1]
    for name in ("state", "spool"):
        (folder / name).mkdir()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(host=host, address=address, ports=ports, user=user, folder=folder, largest=MAX_ARRAY_SIZE)
    )
    return folder / "slurm.conf"


def _stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(10)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()
