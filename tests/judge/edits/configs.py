"""Edits to the configs of models and tests, and to the project's settings."""

from __future__ import annotations

from random import Random
from typing import Any

import generate
from project import Project, Tree, pick


def materialize(rng: Random, project: Project) -> None:
    kinds = ["view", "table", "ephemeral"]
    if project.of_kind("incremental", "snapshot", "materialized_view"):
        kinds += ["incremental", "materialized_view"]
    model = pick(rng, [model for model in project.models if model.kind != "snapshot"])
    model.config["materialized"] = rng.choice(kinds)


def set_config(rng: Random, project: Project) -> None:
    model, other = rng.choice(project.models), rng.choice(project.models)
    column = rng.choice(model.columns).name
    options: dict[str, list[Any]] = {
        "enabled": [False, True, "no"],
        "alias": ["renamed", other.name, "Mixed Case", "x" * 60],
        "schema": ["marts", 7],
        "tags": ["daily", ["a", "b"], 3, {"a": 1}],
        "materialized": ["tabel", "Table"],
        "access": ["public", "private", "secret"],
        "group": ["finance", "nobody"],
        "meta": [{"owner": "finance"}, "text"],
        "unlogged": [True],
        "persist_docs": [{"relation": True, "columns": True}, True],
        "indexes": [[{"columns": [column]}], [{"columns": [column], "unique": True}], [{"columns": ["gone"]}]],
        "sql_header": ["set local work_mem = '8MB';", "select gone;"],
        "docs": [{"show": False}, {"node_color": "not a colour"}],
        "post_hook": ["select 1", f"select {column} from {{{{ this }}}}", "select gone from {{ this }}"],
        "pre_hook": ["select 1", "select 1 / 0", "{{ gone() }}"],
    }
    key = rng.choice(list(options))
    model.config[key] = rng.choice(options[key])


def make_private(rng: Random, project: Project) -> None:
    rng.choice(project.models).config |= {"access": "private", "group": "finance"}


def move_config(rng: Random, project: Project) -> None:
    rng.choice(project.models).config_place = rng.choice(["sql", "properties", "settings"])


def change_contract(rng: Random, project: Project) -> None:
    model = pick(rng, [model for model in project.of_kind("table", "view") if not model.star])
    generate.enforce_contract(model)
    entries: list[Tree] = model.properties["columns"]
    entry, step = rng.choice(entries), rng.choice(["reorder", "retype", "constrain", "constrain", "forget", "none"])
    if step == "reorder":
        rng.shuffle(entries)
    elif step == "retype":
        entry["data_type"] = rng.choice(["text", "int", "bigint", "varchar(3)", "string", "numeric"])
    elif step == "forget":
        entries.remove(entry)
    elif step == "constrain":
        check = {"type": "check", "expression": f"length(cast({entry['name']} as text)) < {rng.choice([2, 99])}"}
        entry["constraints"] = [rng.choice([{"type": "not_null"}, {"type": "unique"}, {"type": "primary_key"}, check])]


def add_test(rng: Random, project: Project) -> None:
    model, other = rng.choice(project.models), rng.choice(project.models)
    arguments: dict[str, Tree] = {
        "unique": {},
        "not_null": {},
        "accepted_values": {"values": rng.choice([["open", "paid"], ["north", "south"], [1, 2, 3]])},
        "relationships": {"to": f"ref('{other.name}')", "field": rng.choice(other.columns).name},
        "within": rng.choice([{"high": 50}, {"low": 1}, {"top": 3}]),
        "no_such_test": {},
    }
    configs: list[Tree] = [
        {},
        {},
        {"severity": "warn"},
        {"error_if": ">5"},
        {"where": rng.choice(["1 = 0", "gone > 1", "1 = 1"])},
        {"limit": 1, "error_if": ">1"},
        {"store_failures": True},
        {"enabled": False},
        {"severity": "{{ 'error' if target.name == 'prod' else 'warn' }}"},
    ]
    name = rng.choice(list(arguments))
    model.add_test(
        rng.choice(model.columns).name, {name: {"arguments": arguments[name], "config": rng.choice(configs)}}
    )


def drop_test(rng: Random, project: Project) -> None:
    entries = [entry for model in project.models for entry in model.properties.get("columns", [])]
    pick(rng, [entry for entry in entries if entry.get("data_tests")])["data_tests"].pop()


def set_setting(rng: Random, project: Project) -> None:
    options: dict[str, list[Any]] = {
        "require-dbt-version": [">=1.0.0", "<1.0.0", [">=1.5.0", "<3.0.0"], "recent"],
        "model-path": [["models"]],
        "macro-paths": [["macros", "more"], ["more"]],
        "version": ["1.0.0", "first"],
        "on-run-start": ["select 1", "select gone", ["{{ gone() }}"]],
        "on-run-end": ["select 1", "{{ gone() }}"],
        "quoting": [{"identifier": False}, {"schema": "maybe"}],
        "data_tests": [{"+severity": "warn"}, {"+severity": "loud"}, {"+store_failures": True}, {"+where": "id > 0"}],
        "models": [{"+schema": "marts"}, {"+post-hook": "select id from {{ this }}"}, {"kit": {"+enabled": False}}],
        "flags": [{"warn_error_options": {"error": ["LogTestResult"]}}, {"use_colors": False}],
        "query-comment": ["from shop", "{{ gone() }}"],
    }
    key = rng.choice(list(options))
    project.settings[key] = rng.choice(options[key])


def change_source(rng: Random, project: Project) -> None:
    source = project.properties["sources"][0]
    table = rng.choice(source["tables"])
    tested = [{"name": rng.choice(["id", "created_at", "status"]), "data_tests": ["unique"]}]
    place, key, value = rng.choice(
        [
            (table, "identifier", rng.choice(["orders", "customers", "gone"])),
            (source, "schema", rng.choice(["raw", "RAW", "landing"])),
            (table, "config", {"enabled": False}),
            (table, "columns", tested),
        ]
    )
    place[key] = value


EDITS = [
    *[set_config] * 5,
    *[set_setting, add_test, change_contract] * 3,
    *[materialize] * 2,
    *[make_private, move_config, drop_test, change_source],
]
