"""Edits to a model's SQL."""

from __future__ import annotations

import re
from dataclasses import replace
from random import Random

import generate
import library
from project import Column, Model, Project, Unfit, pick


def own_column(rng: Random, project: Project) -> tuple[Model, Column]:
    return pick(rng, [(model, column) for model in project.models for column in model.own_columns()])


def add_used_macros(project: Project, text: str) -> None:
    for path, macro in library.MACROS.items():
        if path.removeprefix("macros/").removesuffix(".sql") in text:
            project.texts.setdefault(path, macro)


def change_values(rng: Random, project: Project) -> None:
    model, column = own_column(rng, project)
    forms = {
        "integer": ["({}) % 3", "nullif({}, 2)", "({}) - 2", "-({})", "({}) + 1", "({}) * 100000", "coalesce({}, 0)"],
        "text": ["upper({})", "nullif({}, 'paid')", "left({}, 1)", "({}) || '_x'", "trim({})", "coalesce({}, 'none')"],
        "timestamp": ["date_trunc('day', {})", "({}) + interval '1 day'", "({}) - interval '1 day'"],
    }
    column.sql = rng.choice(forms[column.type]).format(column.sql)


def retype_column(rng: Random, project: Project) -> None:
    model, column = own_column(rng, project)
    types = {
        "integer": ["text", "numeric", "bigint", "boolean", "numeric(3, 1)", "float"],
        "text": ["varchar(2)", "varchar(100)", "integer", "char(8)"],
        "timestamp": ["date", "text", "timestamptz"],
    }
    forms = [f"cast({column.sql} as {it})" for it in types[column.type]]
    column.sql = rng.choice([*forms, f"to_json({column.sql})"])


def drop_column(rng: Random, project: Project) -> None:
    model, column = own_column(rng, project)
    model.columns.remove(column)
    if not model.columns:
        raise Unfit
    if rng.random() < 0.7:
        model.properties["columns"] = [it for it in model.properties.get("columns", []) if it["name"] != column.name]


def rename_column(rng: Random, project: Project) -> None:
    model, column = own_column(rng, project)
    if rng.random() < 0.7:
        model.described(column.name)["name"] = f"{column.name}_new"
    column.name += "_new"


def rename_everywhere(rng: Random, project: Project) -> None:
    """Renames a computed column, and follows it through the SQL and the tests of the other models."""
    old = pick(rng, [it.name for model in project.models for it in model.columns if re.match(r"m\d", it.name)])
    new = f"{old}_v2"
    for model in project.models:
        model.filters = [re.sub(rf"\b{old}\b", new, it) for it in model.filters]
        for column in model.columns:
            column.sql = re.sub(rf"\b{old}\b", new, column.sql)
            column.name = new if column.name == old else column.name
        for entry in model.properties.get("columns", []):
            entry["name"] = new if entry["name"] == old else entry["name"]


def add_column(rng: Random, project: Project) -> None:
    model = rng.choice(project.models)
    column = generate.add_computed(rng, project, model)
    add_used_macros(project, column.sql)
    if rng.random() < 0.3:
        # A name that is in use elsewhere can clash with a descendant's own, or make one ambiguous.
        column.name = own_column(rng, project)[1].name
    if "contract" in model.config and rng.random() < 0.7:
        model.described(column.name)["data_type"] = column.type
    if rng.random() < 0.4:
        model.add_test(column.name, generate.true_test(rng, project, model, column))


def add_column_and_read_it(rng: Random, project: Project) -> None:
    pairs = [(a, b) for a in project.models for b in project.models if b.parent.call == a.relation().call]
    parent, child = pick(rng, pairs)
    column = generate.add_computed(rng, project, parent)
    add_used_macros(project, column.sql)
    child.columns.append(replace(generate.carried(column), name=f"{child.name}_read"))
    if rng.random() < 0.5:
        child.add_test(f"{child.name}_read", "not_null")


def read_another_column(rng: Random, project: Project) -> None:
    model, column = own_column(rng, project)
    column.sql = f"p.{pick(rng, project.columns_of(model.parent).of_type(column.type)).name}"


def reorder_columns(rng: Random, project: Project) -> None:
    rng.shuffle(rng.choice(project.models).columns)


def add_filter(rng: Random, project: Project) -> None:
    model = rng.choice(project.models)
    column = rng.choice(project.columns_of(model.parent).columns)
    forms = ["{} is not null", "{} is null"]
    forms += {"integer": ["{} > 2", "{} % 2 = 0", "{} >= 0"], "text": ["{} <> 'void'", "{} <> 'north'"]}.get(
        column.type, []
    )
    model.filters.append(rng.choice(forms).format(f"p.{column.name}"))


def drop_filter(rng: Random, project: Project) -> None:
    pick(rng, [model for model in project.models if model.filters]).filters.pop(0)


def change_join(rng: Random, project: Project) -> None:
    model = rng.choice(project.models)
    if not model.join:
        model.join = f"cross join generate_series(1, {rng.randint(0, 2)}) as copies"
        return
    old, new = rng.choice([("left join", "join"), ("left join", "full join"), (" = ", " >= "), ("left", "right")])
    model.join = model.join.replace(old, new, 1)


def change_tail(rng: Random, project: Project) -> None:
    model = rng.choice(project.models)
    again = replace(model, through_cte=False).query()
    model.tail += rng.choice(["\norder by 1 limit 3", "\norder by 1", f"\nunion all\n{again}", f"\nunion\n{again}"])


def rewrite(rng: Random, project: Project) -> None:
    model = rng.choice(project.models)
    model.through_cte = not model.through_cte


def read_another_parent(rng: Random, project: Project) -> None:
    rng.choice(project.models).parent = rng.choice([*project.sources, *(it.relation() for it in project.models)])


def add_model(rng: Random, project: Project) -> None:
    model = generate.add_model(rng, project, rng.choice(project.models).relation(), with_state=False)
    add_used_macros(project, model.text())


def remove_model(rng: Random, project: Project) -> None:
    project.models.remove(rng.choice(project.models))


def move_file(rng: Random, project: Project) -> None:
    path = rng.choice(project.models).path
    text = project.files().get(path, "")
    project.texts[rng.choice([path.replace("/", "/core/"), path.replace(".sql", "_new.sql")])] = text
    if rng.random() < 0.8:
        project.texts[path] = None


def mistype(rng: Random, project: Project) -> None:
    """Loses, doubles or adds a few characters anywhere in a SQL file."""
    path, text = rng.choice([it for it in project.files().items() if it[0].endswith(".sql")])
    word = pick(rng, list(re.finditer(r"\w+|\{\{|\}\}|\{%|%\}|\S", text)))
    new = rng.choice(["", word[0] * 2, word[0].upper(), f"{word[0]} /* note */", f"{word[0]} -- note\n"])
    project.texts[path] = text[: word.start()] + new + text[word.end() :]


def change_ending(rng: Random, project: Project) -> None:
    path, text = rng.choice([it for it in project.files().items() if re.match(r"(models|tests)/.*sql", it[0])])
    ending = rng.choice([";", "\n-- the end", "\n-- {{ ref('gone') }}", "\n{# {{ ref('gone') }} #}", "\n/* open"])
    project.texts[path] = text.rstrip() + ending


EDITS = [
    *[change_values] * 5,
    *[retype_column, drop_column, add_column, add_filter, mistype] * 2,
    *[rename_column, rename_everywhere, add_column_and_read_it, read_another_column, reorder_columns, drop_filter],
    *[change_join, change_tail, rewrite, read_another_parent, add_model, remove_model, move_file, change_ending],
]
