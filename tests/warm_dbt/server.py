"""Imports dbt once, and forks for each call of it, which spares every test two seconds.

`server.py SOCKET` prints a line when it listens, and ends when its input does. client.py makes the calls.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import runpy
import select
import shutil
import signal
import socket
import sys
import threading
import traceback

MODULES = ("dbt.cli.main", "dbt.task.build", "dbt.task.test", "dbt.adapters.postgres")


def run(arguments: list[str]) -> int:
    """rowcall starts its own process in dbt's Python by asking for help, with its start-up folder on PYTHONPATH."""
    first_path = os.environ.get("PYTHONPATH", "").split(":")[0]
    try:
        if arguments == ["--help"] and first_path.endswith("/startup"):
            sys.path.insert(0, os.path.dirname(first_path))
            runpy.run_module("main", run_name="__main__", alter_sys=True)
        else:
            sys.argv = ["dbt", *arguments]
            importlib.import_module("dbt.cli.main").cli()
    except SystemExit as ended:
        return int(ended.code or 0)
    except BaseException:
        traceback.print_exc()
    return 2


def end_with(client: socket.socket) -> None:
    client.recv(1)
    os._exit(1)


def become(client: socket.socket) -> None:
    """Takes on the client's streams, folder and environment, and sends it the exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    call = json.loads(client.makefile("rb").readline())
    os.chdir(call["folder"])
    os.environ.clear()
    os.environ.update(call["environment"])
    threading.Thread(target=end_with, args=(client,), daemon=True).start()
    status = run(call["arguments"])
    sys.stdout.flush()
    client.send(bytes([status]))


def main() -> None:
    gc.disable()
    for module in MODULES:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(sys.argv[1])
    listener.listen(64)
    print("listening", flush=True)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                try:
                    listener.close()
                    become(client)
                finally:
                    os._exit(0)
    shutil.rmtree(os.path.dirname(sys.argv[1]))


main()
