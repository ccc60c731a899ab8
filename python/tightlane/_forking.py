"""Forks workers on request, so that one that replaces a crashed worker need not import PyTorch."""

import contextlib
import importlib
import json
import os
import select
import signal
import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

# The descriptors under which a child of the program finds its socket and its memory.
SOCKET, MEMORY = 3, 4
LONGEST_MESSAGE = 1 << 20
SLOW_IMPORTS = {"numpy", "torch", "torch._dynamo", "triton"}


class _Informer:
    """In a worker: tells the server of each slow import as it starts."""

    def __init__(self, server: socket.socket, names: set[str]) -> None:
        self.server = server
        self.names = names

    def find_spec(self, name: str, *_: Any) -> None:
        if name in self.names:
            with contextlib.suppress(OSError):
                self.server.send(json.dumps([name, dict(os.environ), sys.path]).encode())


def _can_be_forked() -> bool:
    """Not with a second thread, or once a GPU's driver has been opened."""
    files = [os.path.realpath(file) for file in Path("/proc/self/fd").iterdir()]
    has_driver = any(file.startswith(("/dev/nvidia", "/dev/kfd")) for file in files)
    return not has_driver and len(list(Path("/proc/self/task").iterdir())) == 1


def _preload(name: str, environment: dict[str, str], path: list[str]) -> None:
    # As the worker did: frameworks read their settings as they are imported.
    before = dict(os.environ), sys.path
    os.environ.update(environment)
    sys.path = path
    with contextlib.suppress(Exception):  # The worker reports it.
        importlib.import_module(name)
        if name == "triton":
            importlib.import_module("triton.runtime.cache").triton_key()  # It hashes the compiler.
    for variable in environment.keys() - before[0].keys():
        del os.environ[variable]
    os.environ.update(before[0])
    sys.path = before[1]
    if not _can_be_forked():
        os.execv(sys.executable, [*sys.orig_argv, name])  # It starts again without this one.


def _become_child_of_program() -> bool:
    """True in the new process, which the program adopts once its parent has gone."""
    if parent := os.fork():
        os.waitpid(parent, 0)
        return False
    parent = os.getpid()
    if os.fork():
        os._exit(0)
    while os.getppid() == parent:
        os.sched_yield()
    return True


def serve_forks(work: Callable[[list[str]], NoReturn]) -> NoReturn:
    """A request has a worker's arguments, with its socket and its memory."""
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)  # The program ends its children.
    preloaded = SLOW_IMPORTS - set(sys.argv[1:])
    del sys.argv[1:]
    requests = socket.socket(fileno=SOCKET)
    os.dup2(SOCKET, MEMORY)  # So that nothing else takes that number.
    imports, informer = socket.socketpair(type=socket.SOCK_SEQPACKET)
    informer.setblocking(False)
    while True:
        if imports in select.select([imports, requests], [], [])[0]:
            _preload(*json.loads(imports.recv(LONGEST_MESSAGE)))
            continue
        message, files, _, _ = socket.recv_fds(requests, LONGEST_MESSAGE, 2)
        if not message:
            os._exit(0)
        is_worker = _become_child_of_program()
        for file, number in zip(files, (SOCKET, MEMORY), strict=True):
            if is_worker:
                os.dup2(file, number)
            os.close(file)
        if is_worker:
            os.write(SOCKET, struct.pack("i", os.getpid()))
            sys.meta_path.insert(0, _Informer(informer, preloaded))
            work(os.fsdecode(message).split("\0"))
