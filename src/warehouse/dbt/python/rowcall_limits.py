"""Turns on dbt's own `--empty` and `--sample`. Only a run with a limit imports this."""

from __future__ import annotations

import datetime
from typing import Any

import rowcall_adapter as shared
from dbt.compilation import Compiler
from dbt.context.providers import BaseResolver
from rowcall_channel import current


def apply(empty: bool, sample: list[int] | None) -> None:
    """`sample` is the window's start and end, in microseconds since 1970."""
    flags = shared.revisions[0][0].args
    if empty:
        if not hasattr(BaseResolver, "resolve_limit"):
            raise ValueError("--empty needs dbt 1.8 or later")
        set_flag(flags, "empty", True)
    elif sample:
        if not hasattr(flags, "SAMPLE"):
            raise ValueError("--sample needs dbt 1.10 or later")
        from dbt.event_time.sample_window import SampleWindow

        epoch = datetime.datetime.fromtimestamp(0, datetime.timezone.utc)
        start, end = (epoch + datetime.timedelta(microseconds=edge) for edge in sample)
        set_flag(flags, "sample", SampleWindow(start=start, end=end))
    fit_aliases_after_compiling()


def set_flag(flags: Any, name: str, value: Any) -> None:
    for spelling in (name, name.upper()):
        object.__setattr__(flags, spelling, value)


def fit_aliases_after_compiling() -> None:
    """A microbatch stays as dbt compiles it, since its deploy has the same aliases."""
    compile_node = Compiler.compile_node

    def compile_and_fit(*arguments: Any, **named: Any) -> Any:
        node = compile_node(*arguments, **named)
        if "_subq_" in (node.compiled_code or "") and getattr(node, "batch", None) is None:
            current.worker.send({"aliases": {"adapter": shared.adapter.type(), "sql": node.compiled_code}})
            node.compiled_code = current.worker.inbox.get()["answer"]
        return node

    Compiler.compile_node = compile_and_fit
