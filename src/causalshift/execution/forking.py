"""Run a named job in a fork of a process that has its imports done. It imports little, since each client loads it.

A client sends one line, with the name and its folder. The server hangs up, or answers with two lines: that the job has
begun, and its exit code.
"""

import json
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from causalshift.execution.interrupts import release_interrupts

ADDRESS = "CAUSALSHIFT_STAGE_SERVER"


def hand_over(name: str) -> bool:
    """Have the server run the job, and exit as it did if it failed. False when it is left to the caller."""
    if not (address := os.environ.pop(ADDRESS, None)):
        return False
    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as answers:
        try:
            server.connect(address)
            server.sendall(f"{json.dumps([name, str(Path.cwd())])}\n".encode())
            if not answers.readline():
                return False
        except OSError:
            return False
        # Ctrl-C reaches the job too, which may have Slurm jobs to cancel before it ends.
        interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        code = int(answers.readline() or -signal.SIGKILL)
        signal.signal(signal.SIGINT, interrupt)
    if code < 0:
        if code == -signal.SIGKILL:
            print(f"Error: the stage {name} was killed, perhaps for want of memory.", file=sys.stderr)
        sys.exit(128 - code)
    if code:
        sys.exit(code)
    return True


def serve(listener: socket.socket, owner: socket.socket, accepts: Callable[[str], bool]) -> str | None:
    """Take jobs one at a time. It returns a job's name in that job's fork, and None once `owner` hangs up.

    A fork starts with interrupts held.
    """
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    release_interrupts()
    with listener, owner:
        while not _ready(owner, listener)[0]:
            with listener.accept()[0] as client, client.makefile("rb") as asked, suppress(ConnectionError):
                name, folder = json.loads(asked.readline() or "[null, null]")
                if folder != str(Path.cwd()) or not accepts(name):
                    continue
                client.sendall(b"begun\n")  # which fails if it has stopped waiting
                if not (job := os.fork()):
                    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                    signal.signal(signal.SIGINT, interrupt)
                    return name
                client.sendall(b"%d\n" % _wait(job, client))
    return None


def _wait(job: int, client: socket.socket) -> int:
    """The job's exit code. To stop the client is to stop the job."""
    while not (ended := os.waitpid(job, os.WNOHANG))[0]:
        if _ready(client, timeout=0.05)[0]:
            os.kill(job, signal.SIGKILL)
            ended = os.waitpid(job, 0)
            break
    return os.waitstatus_to_exitcode(ended[1])


def _ready(*sources: socket.socket, timeout: float | None = None) -> list[bool]:
    readable = select.select(sources, [], [], timeout)[0]
    return [source in readable for source in sources]
