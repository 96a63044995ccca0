"""Ctrl-C at awkward moments. Each process sends it to itself, at a set point."""

import os
import subprocess
import sys

import pytest

from causalshift.execution.interrupts import interrupts_held
from causalshift.project.init import template

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

# It strikes at the first import of a module, and what becomes of the exception is up to `how`.
AT_IMPORT = """
import runpy, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
how, module, *sys.argv = sys.argv[1:]

def plain():
    signal.raise_signal(signal.SIGINT)

def wrapped():
    try:
        plain()
    except KeyboardInterrupt:
        pass
    raise ImportError("as a C extension reports it")

def dropped():
    type("Finalised", (), {"__del__": lambda self: plain()})()
    for _ in range(3000):
        time.sleep(0.01)

class ExtensionFileLoader:
    def exec_module(self):
        try:
            plain()
        except KeyboardInterrupt:
            print("panicked", file=sys.stderr)

def in_extension():
    ExtensionFileLoader().exec_module()
    for _ in range(3000):
        time.sleep(0.01)

class Finder:
    def find_spec(self, name, *_):
        if name == module:
            globals()[how]()

sys.meta_path.insert(0, Finder())
(runpy.run_path if sys.argv[0].endswith(".py") else runpy.run_module)(sys.argv[0], run_name="__main__")
"""


def ended(*words):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=60, check=False)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ("plain", "causalshift.cli.audit", "causalshift", "audit", "x"),
        ("wrapped", "causalshift.cli.audit", "causalshift", "--help"),
        ("dropped", "causalshift.project.repro", "causalshift", "repro"),
        ("in_extension", "causalshift.cli.audit", "causalshift", "--help"),
        ("wrapped", "filelock", str(template() / "stages/prepare.py")),
        ("plain", "dvc", "causalshift.project.dvc_command", "repro"),
    ],
)
def test_during_imports(words):
    assert ended("-c", AT_IMPORT, *words) == (130, "")


def test_a_process_that_is_still_starting_gets_it_once_it_is_ready():
    program = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
os.kill(os.getpid(), signal.SIGINT)
from causalshift.execution.interrupts import interruptible
sys.exit(interruptible(lambda: 3))
"""
    with interrupts_held():
        assert ended("-c", program) == (130, "")
