"""Edits to vars, `meta`, macros and the local package, whose effect shows only in what reads them."""

from __future__ import annotations

import re
from random import Random
from typing import Any

from project import Project, Unfit, pick

# A macro's name and arguments, with bodies that replace dbt's own or the package's.
OVERRIDES = {
    "postgres__tidy(value)": ["upper({{ value }})", "trim({{ value }})", "gone({{ value }})"],
    "default__floored(value)": ["-({{ value }})", "abs({{ value }})"],
    "generate_alias_name(custom_alias_name, node)": ["{{ node.name }}", "t_{{ node.name }}", "same"],
    "generate_schema_name(custom_schema_name, node)": [
        "{{ target.schema }}",
        "{{ target.schema }}_{{ node.name[:2] }}",
    ],
    "postgres__create_table_as(temporary, relation, sql)": [
        "create table {{ relation }} as ({{ sql }})",
        "create table {{ relation }} as ({{ sql }}) with no data",
        "create tabel {{ relation }} as ({{ sql }})",
    ],
    "postgres__create_view_as(relation, sql)": [
        "create view {{ relation }} as {{ sql }}",
        "create view {{ relation }} as select v.* from ({{ sql }}) v, generate_series(1, 2)",
    ],
    "default__test_not_null(model, column_name)": [
        "select * from {{ model }} where {{ column_name }} is null",
        "select * from {{ model }} where cast({{ column_name }} as text) < '2'",
    ],
    "get_where_subquery(relation)": ["{{ return(relation) }}", "{{ return('gone') }}"],
    "ref(name)": ["{{ return(builtins.ref(name)) }}", "{{ return(builtins.ref('m1')) }}"],
    "scaled(value)": ["{{ value }}"],
    "unused()": ["select 1", "{% if %}"],
}


def set_var(rng: Random, project: Project) -> None:
    options: dict[str, list[Any]] = {
        "factor": [0, -1, 3, 1.5, "two", 1000000],
        "least": [-5, 3, 1000],
        "shift": [-5, 0, 2],
        "kit_floor": [-100, 3, 500000],
        "statuses": [["open", "paid"], ["void", "paid", "open", "lost"]],
        "bands": [{"small": 3, "large": 900000}, {"small": 3}, {"small": 200000, "large": 900000}],
    }
    used = "".join(text for path, text in project.files().items() if path != "dbt_project.yml")
    name = pick(rng, [name for name in options if f"'{name}'" in used])
    variables = project.settings["vars"]
    scope = rng.choice([None, None, None, "shop", "kit"])
    (variables.setdefault(scope, {}) if scope else variables)[name] = rng.choice(options[name])


def drop_var(rng: Random, project: Project) -> None:
    del project.settings["vars"][pick(rng, list(project.settings["vars"]))]


def reorder_keys(rng: Random, project: Project) -> None:
    holders = [project.settings["vars"], *(model.config.get("meta") for model in project.models)]
    holder = pick(rng, [it for it in holders if isinstance(it, dict) and "bands" in it])
    holder["bands"] = dict(reversed(holder["bands"].items()))


def hide_column(rng: Random, project: Project) -> None:
    entries = [entry for model in project.models for entry in model.properties.get("columns", [])]
    pick(rng, [entry for entry in entries if "meta" in entry])["meta"]["hidden"] = True


def change_macro(rng: Random, project: Project) -> None:
    swaps = [
        (" * ", " - "),
        (" * ", " % "),
        ("lower(", "upper("),
        ("lower(", "btrim("),
        (" < ", " >= "),
        (" < ", " <= "),
        ("'-'", "'|'"),
        ("md5(", "length("),
        ("md5(", "upper("),
        ("greatest", "least"),
        ("max(", "-max("),
        ("high=100000", "high=5"),
        ("kit_floor: 0", "kit_floor: -30"),
        ("g * 10", "g * -10"),
        ("(value)", "(value, extra=1)"),
        ("{% endmacro", "{# note #}{% endmacro"),
        ("if about", "if not about"),
        ("(relation) %}", "(relation)[1:] %}"),
        ("limits.items()", "limits | dictsort"),
    ]
    texts = {path: text for path, text in project.files().items() if re.match("macros|vendor", path)}
    path, old, new = pick(rng, [(path, old, new) for path in texts for old, new in swaps if old in texts[path]])
    project.texts[path] = texts[path].replace(old, new, 1)


def remove_file(rng: Random, project: Project) -> None:
    project.texts[pick(rng, [path for path in project.files() if re.match("macros|vendor|packages|tests", path)])] = (
        None
    )


def override_macro(rng: Random, project: Project) -> None:
    signature = rng.choice(list(OVERRIDES))
    project.texts["macros/own.sql"] = f"{{% macro {signature} %}}{rng.choice(OVERRIDES[signature])}{{% endmacro %}}\n"
    if "floored" in signature and rng.random() < 0.7:
        project.settings["dispatch"] = [{"macro_namespace": "kit", "search_order": ["shop", "kit"]}]


def add_condition(rng: Random, project: Project) -> None:
    """A filter that holds only under one target, with some var, or once the project is parsed."""
    model = rng.choice(project.models)
    condition = rng.choice(["target.name == 'prod'", "execute", "var('strict', false)", "var('factor') > 1"])
    column = rng.choice(project.columns_of(model.parent).columns).name
    hidden_parent = rng.choice(project.models).relation().call
    if hidden_parent == model.relation().call:
        raise Unfit
    filters = [
        f"p.{column} is not null",
        "p.gone > 0",
        f"exists (select from {hidden_parent})",
        "{{ exceptions.raise_compiler_error('stop') }}",
        "{{ env_var('JUDGE_UNSET') }}",
        "{{ env_var('JUDGE_UNSET', 'true') }}",
    ]
    model.filters.append(f"{{% if {condition} %}}{rng.choice(filters)}{{% else %}}true{{% endif %}}")


VALUE_EDITS = [*[set_var, change_macro] * 2, reorder_keys]
EDITS = [*VALUE_EDITS * 2, *[override_macro, add_condition] * 3, drop_var, hide_column, remove_file]
