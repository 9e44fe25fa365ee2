"""The pipes to rowcall, and what each thread is working on."""

from __future__ import annotations

import json
import os
import queue
import threading
from typing import Any, Dict, Iterator

Json = Dict[str, Any]


class Channel:
    def __init__(self) -> None:
        # Adapters and their drivers print, so the protocol moves off the standard streams.
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 0)
        os.dup2(nowhere, 1)

    def messages(self) -> Iterator[Json]:
        return (json.loads(line) for line in self._input if line.endswith(b"\n"))

    def send(self, message: Json) -> None:
        line = json.dumps(message, ensure_ascii=False, default=str).encode(errors="replace")
        with self._lock:
            self._output.write(line + b"\n")
            self._output.flush()


class Refused(Exception):
    """rowcall answered a question with an error."""


class Worker:
    """One of rowcall's threads, served by one thread and one connection here."""

    def __init__(self, number: int, channel: Channel) -> None:
        self.number = number
        self.inbox: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._channel = channel

    def send(self, message: Json) -> None:
        self._channel.send({"worker": self.number, "reply": message})

    def ask(self, question: str, **details: Any) -> Any:
        """Asks rowcall in the middle of a request, and says which macros are running."""
        self.send({"question": {"about": question, "macros": current.macros, **details}})
        reply = self.inbox.get()
        if "refusal" in reply:
            raise Refused(reply["refusal"])
        return reply["answer"]


class Current(threading.local):
    worker: Worker

    def __init__(self) -> None:
        # The config and the manifest of the request in hand, where it has its own.
        self.config: Any = None
        self.manifest: Any = None
        self.macros: list[str] = []
        self.listings: dict[tuple[str | None, str], Any] = {}
        self.sending = False
        self.describing = False


current = Current()
