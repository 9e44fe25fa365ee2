"""Draws a project at random. Its tests should pass, and one on which dbt fails is drawn again by the caller."""

from __future__ import annotations

from dataclasses import replace
from random import Random

import data
import library
from project import Column, Model, Project, Relation, Tree, Unfit, pick

BANDS = {"small": 100000, "large": 900000}
KEPT_NAMES = ("id", "customer_id", "created_at", "updated_at")


def project(rng: Random, with_state: bool) -> Project:
    settings = {"name": "shop", "profile": "shop", "config-version": 2}
    variables = {"factor": 2, "least": 0, "bands": dict(BANDS), "statuses": list(data.STATUSES)}
    tables = [{"name": name, "config": {"event_time": "created_at"}} for name in ("orders", "customers")]
    made = Project(data.sources(), settings | {"vars": variables}, {"sources": [{"name": "raw", "tables": tables}]})
    made.texts |= library.DOCS
    if rng.random() < 0.5:
        made.texts |= library.PACKAGE
        if rng.random() < 0.4:
            made.texts |= library.PACKAGE_MODEL
            steps = [Column("id", "integer", unique=True), Column("step", "integer")]
            made.sources.append(Relation("{{ ref('kit', 'kit_steps') }}", steps))
    if with_state and rng.random() < 0.5:
        made.texts["seeds/regions.csv"] = data.REGIONS_CSV
        made.sources.append(data.regions_seed())

    for source in made.sources:
        add_model(rng, made, source, with_state)
    while len(made.models) < 5:
        add_model(rng, made, rng.choice(made.models).relation(), with_state)
    add_extras(rng, made)
    used = "".join(made.files().values())
    made.texts |= {path: text for path, text in library.MACROS.items() if path[7:-4] in used or "within" in path}
    return made


def add_model(rng: Random, made: Project, parent: Relation, with_state: bool) -> Model:
    model = Model(f"m{len(made.models) + 1}", parent, [], through_cte=rng.random() < 0.25)
    model.filters = [f"p.{parent.current}"] if parent.current else []
    shapes = [projection] if parent in made.sources else [projection, projection, star, star, joined, joined, grouped]
    try:
        rng.choice(shapes)(rng, made, model)
    except Unfit:
        projection(rng, made, model)
    model.config["materialized"] = rng.choice(["view", "view", "table", "table", "table", "ephemeral"])
    if with_state and rng.random() < 0.6:
        keep_state(rng, model)
    if model.kind != "snapshot":
        model.config_place = rng.choice(["sql", "sql", "properties", "settings"])
    if model.kind in ("table", "incremental") and not model.star and rng.random() < 0.2:
        enforce_contract(model)
    for column in rng.sample(model.columns, min(2, len(model.columns))):
        if rng.random() < 0.7:
            model.add_test(column.name, true_test(rng, made, model, column))
    keys = [column for column in model.columns if column.unique]
    if keys and rng.random() < (0.9 if with_state else 0.6) and not model.described(keys[0].name).get("data_tests"):
        model.add_test(keys[0].name, unique_test(model))
    made.models.append(model)
    return model


def carried(column: Column) -> Column:
    return replace(column, sql=f"p.{column.name}", from_star=False)


def projection(rng: Random, made: Project, model: Model) -> None:
    columns = model.parent.columns
    model.columns = [carried(it) for it in columns if it.unique or it.name in KEPT_NAMES or rng.random() < 0.8]
    model.columns = model.columns or [carried(columns[0])]
    for _ in range(rng.randint(1, 2)):
        add_computed(rng, made, model)
    numbers = [column for column in model.parent.of_type("integer") if not column.nullable]
    if numbers and rng.random() < 0.4:
        model.filters.append(f"p.{rng.choice(numbers).name} >= {{{{ var('least') }}}}")


def star(rng: Random, made: Project, model: Model) -> None:
    if model.parent.current:
        raise Unfit
    model.star = "p.*"
    if is_stored(made, model.parent) and rng.random() < 0.4:
        model.star = f"{{{{ columns_of({model.parent.call[3:-3]}) }}}}"
    model.columns = [replace(column, from_star=True) for column in model.parent.columns]
    add_computed(rng, made, model)


def joined(rng: Random, made: Project, model: Model) -> None:
    others = [it.relation() for it in made.models if it.relation().call != model.parent.call]
    pairs = [
        (other, ours, key.name)
        for other in others
        for key in other.columns
        for ours in ("customer_id", "region", "id")
        if key.unique and model.parent.has(ours) and key.name == ours.replace("customer_", "")
    ]
    other, ours, theirs = pick(rng, pairs)
    projection(rng, made, model)
    current = f" and j.{other.current}" if other.current else ""
    model.join = f"left join {other.call} as j on j.{theirs} = p.{ours}{current}"
    taken = rng.choice(other.columns)
    # Without its table's name, the column turns ambiguous once the other side gains one like it.
    sql = f"j.{taken.name}" if model.parent.has(taken.name) else taken.name
    model.columns.append(replace(carried(taken), name=f"{model.name}_other", sql=sql, unique=False, nullable=True))


def grouped(rng: Random, made: Project, model: Model) -> None:
    key = pick(rng, [it for it in model.parent.columns if it.values or it.name == "customer_id"])
    measure = pick(rng, model.parent.of_type("integer"))
    model.columns = [
        replace(carried(key), unique=True),
        Column(f"{model.name}_rows", "integer", "cast(count(*) as integer)"),
        Column(f"{model.name}_top", "integer", f"max(p.{measure.name})", nullable=measure.nullable),
    ]
    model.tail = "group by 1"


def is_stored(made: Project, relation: Relation) -> bool:
    """Whether a template can ask the database for its columns."""
    return all(it.relation().call != relation.call for it in made.of_kind("ephemeral", "materialized_view"))


def add_computed(rng: Random, made: Project, model: Model) -> Column:
    parent = made.columns_of(model.parent)
    source = pick(rng, parent.of_type("integer", "text"))
    name, value = f"{model.name}_c{len(model.columns)}", f"p.{source.name}"
    same = replace(carried(source), name=name)
    options = [
        replace(same, sql=f"{{{{ shown('{value}', '{name}') }}}}"),
        Column(name, "text", f"{{{{ row_key(['{value}', '1']) }}}}", unique=source.unique and not source.nullable),
    ]
    if source.type == "text":
        options += [
            replace(same, sql=f"{{{{ tidy('{value}') }}}}"),
            Column(name, "integer", f"length({value})", nullable=source.nullable),
        ]
    else:
        banded = Column(name, "text", nullable=source.nullable, values=["small"])
        options += [
            replace(same, sql=f"{{{{ scaled('{value}') }}}}"),
            replace(same, sql=f"{value} + {{{{ var('shift', 1) }}}}"),
            replace(banded, sql=f"{{{{ band('{value}', var('bands')) }}}}"),
            replace(banded, sql=f"{{{{ band('{value}', model.config.meta.bands if execute else {{}}) }}}}"),
            Column(name, "integer", f"coalesce({value}, 0)"),
            Column(name, "integer", f"1000 / ({value} + 1)", nullable=source.nullable),
        ]
        if is_stored(made, parent):
            options.append(replace(same, sql=f"{value} + {{{{ largest({parent.call[3:-3]}, '{source.name}') }}}}"))
            options[-1].unique = False
        if "packages.yml" in made.texts:
            options += [Column(name, "integer", f"{{{{ kit.floored('{value}') }}}}")] * 2
    column = rng.choice(options)
    if "meta.bands" in column.sql:
        model.config["meta"] = {"bands": dict(BANDS)}
    if "shown(" in column.sql:
        model.described(name)["meta"] = {"hidden": False}
    model.columns.append(column)
    return column


def keep_state(rng: Random, model: Model) -> None:
    relation = model.relation()
    keys = [column.name for column in model.columns if column.unique and not column.nullable]
    timed = relation.has("created_at") and relation.has("updated_at")
    ways = ["materialized_view", "hook"]
    if keys:
        ways += ["merge", "delete+insert", "check"]
    if keys and timed:
        ways += ["append", "merge", "delete+insert", "microbatch", "microbatch", "timestamp"]
    way = rng.choice(ways)
    if way == "materialized_view":
        model.config["materialized"] = way
    elif way == "hook":
        model.config |= {"materialized": "table", "post_hook": harmless_hook(rng, model)}
    elif way in ("check", "timestamp"):
        checked = rng.choice(["all", [rng.choice(model.columns).name]])
        model.config |= {"materialized": "snapshot", "strategy": way, "unique_key": rng.choice(keys)}
        model.config |= {"check_cols": checked} if way == "check" else {"updated_at": "updated_at"}
        model.config["hard_deletes"] = rng.choice(["ignore", "invalidate"])
    else:
        make_incremental(rng, model, way, rng.choice(keys), timed)


def make_incremental(rng: Random, model: Model, strategy: str, key: str, timed: bool) -> None:
    model.config |= {"materialized": "incremental", "incremental_strategy": strategy}
    model.config["on_schema_change"] = rng.choice(
        ["ignore", "ignore", "fail", "append_new_columns", "sync_all_columns"]
    )
    if strategy != "append":
        model.config["unique_key"] = key
    if strategy == "microbatch":
        model.config |= {"event_time": "created_at", "begin": str(data.FIRST_DAY), "batch_size": "day"}
        # dbt turns the parent into a subquery that has a name already.
        model.through_cte = True
    elif strategy == "append" or timed and rng.random() < 0.7:
        time = "created_at" if strategy == "append" else "updated_at"
        model.incremental_filter = f"p.{time} > (select max(t.{time}) from {{{{ this }}}} as t)"
    if rng.random() < 0.2:
        model.config["post_hook"] = harmless_hook(rng, model)


def harmless_hook(rng: Random, model: Model) -> str:
    column = rng.choice(model.columns).name
    return rng.choice(
        [
            "analyze {{ this }}",
            f"create index on {{{{ this }}}} ({column})",
            f"create index if not exists {model.name}_ix on {{{{ this }}}} ({column})",
            f"update {{{{ this }}}} set {column} = {column}",
        ]
    )


def enforce_contract(model: Model) -> None:
    model.config["contract"] = {"enforced": True}
    if model.kind == "incremental":
        model.config["on_schema_change"] = "append_new_columns"
    for column in model.columns:
        model.described(column.name)["data_type"] = column.type


def unique_test(model: Model) -> str | Tree:
    current = model.relation().current
    return {"unique": {"config": {"where": current}}} if current else "unique"


def true_test(rng: Random, made: Project, model: Model, column: Column) -> str | Tree:
    """A test that the column should pass."""
    tests: list[str | Tree] = []
    if column.unique:
        tests += [unique_test(model)] * 2
    if column.values:
        values = "{{ var('statuses') }}" if column.values == data.STATUSES and rng.random() < 0.3 else column.values[:]
        tests += [{"accepted_values": {"arguments": {"values": values}}}] * 3
    if column.type == "integer":
        tests.append({"within": {"arguments": {"low": 0}}})
    if column.name == "customer_id" and len(made.models) > 1:
        tests += [{"relationships": {"arguments": {"to": "ref('m2')", "field": "id"}}}] * 4
    if "packages.yml" in made.texts:
        tests.append("kit.filled")
    if not column.nullable:
        tests += ["not_null"] * 2
    return rng.choice(tests or [{"not_null": {"config": {"severity": "warn"}}}])


def add_extras(rng: Random, made: Project) -> None:
    """What is not a model: tests of other kinds, descriptions, a group and an exposure."""
    first, model = made.models[0], rng.choice(made.models)
    if rng.random() < 0.6:
        made.texts["tests/has_rows.sql"] = f"select 1 as n from {model.relation().call} having count(*) < 1\n"
    if rng.random() < 0.6 and first.relation().has("customer_id"):
        test = {"relationships": {"arguments": {"to": "ref('m2')", "field": "id"}}}
        first.add_test("customer_id", test)
    if rng.random() < 0.4 and first.kind in ("view", "table"):
        given = {"input": first.parent.call[3:-3], "rows": [{"id": 1, "customer_id": 2, "amount": 30}]}
        if not any("largest" in it.sql for it in first.columns) and not first.filters:
            case = {"name": "keeps_ids", "model": first.name, "given": [given], "expect": {"rows": [{"id": 1}]}}
            made.properties["unit_tests"] = [case]
    rng.choice(made.models).properties["description"] = "{{ doc('about') }}"
    made.properties["groups"] = [{"name": "finance", "owner": {"name": "finance"}}]
    exposure = {"name": "board", "type": "dashboard", "owner": {"name": "finance"}}
    made.properties["exposures"] = [exposure | {"depends_on": [f"ref('{model.name}')"]}]
