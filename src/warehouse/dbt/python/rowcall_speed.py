"""Spares dbt work whose result nothing in this process reads. None of it can alter what dbt renders or sends.

Each saving is looked up by name, so a version of dbt that lacks one is only slower.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading
import types
from typing import Any, Iterator

# dbt imports these for parsing a project and ordering its nodes, both of which are rowcall's work here.
UNUSED_MODULES = ("networkx", "dbt.contracts.graph.semantic_manifest")

# dbt generates code for each macro and class on first use. Threads take turns at that, so that it is done once.
first_use = threading.RLock()


def skip_msgpack() -> None:
    """Each of dbt's hundreds of classes would compile a reader and a writer for the file of a partial parse."""
    from mashumaro.mixins.msgpack import DataClassMessagePackMixin

    setattr(DataClassMessagePackMixin, "_DataClassMessagePackMixin__mashumaro_builder_params", None)  # noqa: B010


class Postponed(types.ModuleType):
    """Gives blanks for annotations while dbt is being imported, and the real module's members after that."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            return type(name, (), {})
        return getattr(importlib.import_module(self.__name__), name)


@contextlib.contextmanager
def unused_modules_postponed() -> Iterator[None]:
    names = [name for name in UNUSED_MODULES if name not in sys.modules]
    sys.modules.update({name: Postponed(name) for name in names})
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]


def trim() -> None:
    """For once dbt is imported."""
    from dbt.contracts import project
    from dbt_common.clients import jinja
    from dbt_common.events.event_manager_client import cleanup_event_logger

    # Its log would be formatted, scrubbed and then printed to nowhere.
    cleanup_event_logger()
    # These would build a JSON schema, to check a dbt_project.yml that rowcall wrote.
    for name in ("Project", "Configuration"):
        if contract := getattr(project, name, None):
            contract.validate = classmethod(lambda *_: None)
    # This reads the source of the whole stack, for a line in that log.
    if flag := getattr(sys.modules.get("dbt_common.behavior_flags"), "BehaviorFlagRendered", None):
        flag._default_source = staticmethod(lambda: "dbt")

    compile_macro = jinja.template_cache.get_node_template

    def compile_once(macro: Any) -> Any:
        with first_use:
            return compile_macro(macro)

    jinja.template_cache.get_node_template = compile_once
