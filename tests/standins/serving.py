"""What the stand-ins for warehouses share.

Each `<warehouse>_server.py` starts on a free port of the loopback address, and keeps its files in the working folder.
When it is ready it prints one line of JSON: the profile's `output` without a schema, and the `env` that dbt needs. It
ends when its standard input does, which happens even if the tests are killed.
"""

from __future__ import annotations

import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

HOST = "127.0.0.1"

# Servers print, so the announcement gets a stream of its own.
_announcements = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def in_background(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def serve_web_application(application: Any) -> int:
    """Starts an ASGI application, and gives its port."""
    import uvicorn

    listener = socket.create_server((HOST, 0))
    server = uvicorn.Server(uvicorn.Config(application, log_level="warning", access_log=False))
    in_background(server.run, [listener])
    return int(listener.getsockname()[1])


def announce_and_wait(
    output: dict[str, Any], env: dict[str, str], stop: Callable[[], object] | None = None
) -> NoReturn:
    print(json.dumps({"output": output, "env": env}), file=_announcements, flush=True)
    sys.stdin.read()
    if stop:
        stop()
    os._exit(0)
