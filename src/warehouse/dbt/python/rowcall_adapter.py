"""The team's adapter: its config, its connections, and the requests that need no node."""

from __future__ import annotations

import contextlib
import copy
import datetime
import decimal
import os
from typing import Any, Iterator

import rowcall_guard
from dbt.adapters.factory import get_adapter, register_adapter
from dbt.cli.flags import Flags
from dbt.cli.main import cli
from dbt.config.profile import Profile
from dbt.config.project import VarProvider
from dbt.config.runtime import RuntimeConfig, load_project
from dbt.context.providers import generate_runtime_macro_context
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.graph.nodes import Macro
from dbt.exceptions import DbtProfileError
from dbt.flags import set_flags
from dbt.mp_context import get_mp_context
from dbt.node_types import ModelLanguage, NodeType
from dbt_common.context import set_invocation_context
from rowcall_channel import Json, current

adapter: Any = None
# Each revision's config, and its manifest of macros. The first has only dbt's own.
revisions: dict[int, tuple[Any, Any]] = {}
connections: dict[int, Any] = {}


def start(
    folder: str, command: str, cli_vars: Json, target: Json, output: Json, macros: list[Json], **guard: bool
) -> None:
    """Makes the adapter. `folder` holds a dbt_project.yml with the project's name, flags and quoting."""
    global adapter
    set_invocation_context(os.environ)
    context = cli.make_context("dbt", [command])
    arguments = ["--project-dir", folder, "--profiles-dir", folder]
    flags = Flags(cli.commands[command].make_context(command, arguments, parent=context))
    for name, value in {"WHICH": command, "which": command, "VARS": cli_vars, "vars": cli_vars}.items():
        object.__setattr__(flags, name, value)
    set_flags(flags)

    profile = Profile.from_credentials(credentials(output), target["threads"], target["profile"], target["name"])
    config = RuntimeConfig.from_parts(load_project(folder, False, profile, cli_vars), profile, flags)
    config.dependencies = {macro["package"]: config for macro in macros}
    revisions[0] = config, manifest_of(config, [new_macro(macro) for macro in macros])
    register_adapter(config, get_mp_context())
    adapter = get_adapter(config)
    adapter.set_macro_context_generator(generate_runtime_macro_context)
    # Base and head share the adapter, and each has its own macros and dispatch order.
    kind = type(adapter)
    kind.config = property(lambda _: current.config or config)
    kind._macro_resolver = property(lambda _: current.manifest or revisions[0][1])
    rowcall_guard.install(adapter, **guard)


def credentials(output: Json) -> Any:
    try:
        return Profile._credentials_from_profile(output, "", "")
    except DbtProfileError as error:
        # dbt's message would quote the value, which may be a password.
        path = getattr(error.__cause__, "path", None)
        reason = f"`{path[0]}` has the wrong type or value" if path else str(error).partition("invalid: ")[2]
        raise ValueError(f"the adapter refuses the target's settings: {reason}") from None


def new_macro(macro: Json) -> Any:
    name, package, path = macro["name"], macro["package"], macro["path"]
    return Macro(
        name=name,
        resource_type=NodeType.Macro,
        package_name=package,
        path=path,
        original_file_path=path,
        unique_id=f"macro.{package}.{name}",
        macro_sql=macro["source"],
        supported_languages=[language for language in ModelLanguage if language in macro["languages"]],
    )


def manifest_of(config: Any, macros: list[Any]) -> Any:
    manifest = Manifest(macros={macro.unique_id: macro for macro in macros})
    manifest.metadata.project_name = config.project_name
    manifest.metadata.adapter_type = config.credentials.type
    # Each request works on a copy, which shares these indexes.
    manifest.get_macros_by_name()
    manifest.get_macros_by_package()
    return manifest


def add_revision(number: int, packages: list[Json], macros: list[Json]) -> None:
    """`packages` has the root project first."""
    plain, built_in = revisions[0]
    configs = dict(plain.dependencies)
    for package in packages:
        config = configs[package["name"]] = copy.copy(plain)
        config.project_name = package["name"]
        config.vars = VarProvider(package["vars"])
        config.dispatch = package["dispatch"]
        config.dependencies = configs
    root = configs[packages[0]["name"]]
    revisions[number] = root, manifest_of(root, [*built_in.macros.values(), *map(new_macro, macros)])


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """The worker's connection, which stays open between requests and holds no transaction then."""
    set_invocation_context(os.environ)
    connection = connections[current.worker.number] = adapter.acquire_connection(f"rowcall {current.worker.number}")
    try:
        yield
    finally:
        current.config = current.manifest = None
        current.listings.clear()
        try:
            in_duckdb_transaction = connection.transaction_open and adapter.type() == "duckdb"
            if in_duckdb_transaction and not hasattr(connection.handle, "rollback"):
                # Before 1.11, dbt-duckdb ends a transaction only by closing the connection.
                connection.handle.cursor().execute("rollback")
            adapter.connections.rollback_if_open()
            if connection.state == "open" and getattr(connection.handle, "autocommit", None) is False:
                connection.handle.rollback()
        except Exception:
            # It is broken, and the next request opens another.
            adapter.connections.clear_thread_connection()


def connect() -> None:
    with connected():
        adapter.connections.get_thread_connection().handle  # noqa: B018 - reading it logs in


def disconnect() -> None:
    adapter.release_connection()
    adapter.connections.clear_thread_connection()


def cancel(worker: int) -> None:
    """Stops another worker's query. An adapter that cannot stop one alone stops them all."""
    if worker not in rowcall_guard.in_flight:
        return
    # This is the adapter's own statement, and rowcall is not listening for a question about it.
    current.sending = True
    with connected():
        if hasattr(adapter.connections, "cancel"):
            adapter.connections.cancel(connections[worker])
        else:
            adapter.connections.cancel_open()


def close() -> None:
    """rowcall has ended. If it was killed, queries may still be running."""
    if adapter is None:
        return
    set_invocation_context(os.environ)
    current.sending = True
    if rowcall_guard.in_flight:
        adapter.acquire_connection("rowcall")
        adapter.connections.cancel_open()
    adapter.cleanup_connections()


def text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value)


def execute(sql: str) -> Json:
    with connected():
        table = adapter.execute(sql, auto_begin=False, fetch=True)[1]
    return {"columns": table.column_names, "rows": [[text(value) for value in row] for row in table.rows]}


def commit(sql: str) -> None:
    with connected():
        adapter.execute(sql, auto_begin=True)
        adapter.commit_if_has_connection()


def describe(sql: str) -> list[tuple[str, str]]:
    current.describing = True
    try:
        with connected():
            return [(column.name, type_name(column)) for column in adapter.get_column_schema_from_query(sql)]
    finally:
        current.describing = False


def type_name(column: Any) -> str:
    # For text, `data_type` makes up a length. For an array, only it tells that the type is one.
    return str(column.dtype if column.is_string() and "<" not in column.data_type else column.data_type)


def relation_of(parts: Json) -> Any:
    return adapter.Relation.create(**parts)


def list_relations(schema: Json) -> list[tuple[str, bool]]:
    with connected():
        found = adapter.list_relations_without_caching(relation_of(schema).without_identifier())
    return [(relation.identifier, relation.is_view) for relation in found]


def list_schemas(database: str | None) -> list[str]:
    with connected():
        return list(adapter.list_schemas(database))


def create_schema(schema: Json, empty: bool) -> None:
    with connected():
        adapter.create_schema(relation_of(schema))
    if empty:
        adapter.cache.add_schema(schema["database"], schema["schema"])


def drop_schema(schema: Json) -> None:
    with connected():
        adapter.drop_schema(relation_of(schema))


def last_modified(relation: Json) -> float:
    """How many seconds ago the warehouse last saw the relation change."""
    with connected():
        return float(adapter.calculate_freshness_from_metadata(relation_of(relation))[1]["age"])
