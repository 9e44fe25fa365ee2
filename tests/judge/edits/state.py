"""Edits to what keeps state between deploys: incremental models, snapshots, seeds, materialized views and hooks."""

from __future__ import annotations

from random import Random
from typing import Any

import generate
from edits import queries
from project import Project, Unfit, pick

STATEFUL = ("incremental", "snapshot", "materialized_view")


def change_stateful_query(rng: Random, project: Project) -> None:
    """An edit of a query, aimed at a model that keeps state."""
    model = pick(rng, project.of_kind(*STATEFUL))
    others = project.models
    project.models = [model]
    edits = [queries.change_values, queries.retype_column, queries.drop_column, queries.rename_column]
    rng.choice([*edits, queries.add_column, queries.add_filter, queries.reorder_columns])(rng, project)
    project.models = others


def change_key_formula(rng: Random, project: Project) -> None:
    """Changes how a key is made, in the model that it is the key of or in any other that has it."""
    key = pick(rng, [model.config["unique_key"] for model in project.models if "unique_key" in model.config])
    column = pick(rng, [it for model in project.models for it in model.own_columns() if it.name == key])
    forms = ["({}) + 100", "({}) * 1", "nullif({}, 2)"] if column.type == "integer" else ["md5({})", "trim({})"]
    column.sql = rng.choice(forms).format(column.sql)


def set_incremental_config(rng: Random, project: Project) -> None:
    model = pick(rng, project.of_kind("incremental"))
    first, second = rng.choice(model.columns).name, rng.choice(model.columns).name
    options: dict[str, list[Any]] = {
        "incremental_strategy": ["append", "merge", "delete+insert", "microbatch", "insert_overwrite"],
        "unique_key": [first, [first, second], "gone", None],
        "on_schema_change": ["ignore", "fail", "append_new_columns", "sync_all_columns"],
        "merge_update_columns": [[first], ["gone"]],
        "merge_exclude_columns": [[first]],
        "incremental_predicates": [["1 = 0"], ["1 = 1"], ["gone > 0"]],
        "full_refresh": [True, False],
        "indexes": [[{"columns": [first], "unique": True}]],
        "alias": ["renamed"],
    }
    if "batch_size" in model.config:
        options |= {"batch_size": ["month", "week"], "lookback": [0, 2], "event_time": ["updated_at", "gone"]}
    key = rng.choice([*options, "unique_key", "incremental_strategy"])
    model.config[key] = rng.choice(options[key])


def change_incremental_filter(rng: Random, project: Project) -> None:
    model = pick(rng, project.of_kind("incremental"))
    column = rng.choice(model.columns).name
    model.incremental_filter = rng.choice(
        [
            "",
            "false",
            model.incremental_filter.replace(" > ", " >= "),
            model.incremental_filter.replace("max(", "min("),
            f"p.{column} > (select max(t.{column}) from {{{{ this }}}} as t)",
            f"p.{column} not in (select t.{column} from {{{{ this }}}} as t)",
            "p.gone > 0",
        ]
    )


def set_snapshot_config(rng: Random, project: Project) -> None:
    model = pick(rng, project.of_kind("snapshot"))
    column = rng.choice(model.columns).name
    options: list[dict[str, Any]] = [
        {"unique_key": rng.choice([column, [column, "id"], "gone"])},
        {"strategy": "check", "check_cols": rng.choice(["all", [column], ["gone"]])},
        {"strategy": "timestamp", "updated_at": rng.choice(["created_at", "updated_at", column])},
        {"hard_deletes": rng.choice(["ignore", "invalidate", "new_record"])},
        {"dbt_valid_to_current": "cast('9999-01-01' as timestamp)"},
        {"snapshot_meta_column_names": {"dbt_scd_id": "version_id"}},
    ]
    model.config |= rng.choice(options)


def start_keeping_state(rng: Random, project: Project) -> None:
    """A new model, or one that production holds as a table or a view, begins to keep state."""
    if rng.random() < 0.5:
        queries.add_model(rng, project)
        model = project.models[-1]
    else:
        model = pick(rng, project.of_kind("view", "table"))
    generate.keep_state(rng, model)


def change_seed(rng: Random, project: Project) -> None:
    text = project.texts.get("seeds/regions.csv")
    if not text:
        raise Unfit
    rows = [line.split(",") for line in text.splitlines()]
    changed = [
        [[*row, "extra" if row is rows[0] else "1"] for row in rows],
        [row[:-1] for row in rows],
        [row[::-1] for row in rows],
        [*rows, ["east", "e1", rng.choice(["30", "2.5", "many", "9000000000", ""])]],
        [*rows, rows[1]],
        [rows[0], [rows[1][0], rng.choice(["", "n2"]), "15"], *rows[2:]],
        rows[:-1],
    ]
    project.texts["seeds/regions.csv"] = "".join(",".join(row) + "\n" for row in rng.choice(changed))
    if rng.random() < 0.25:
        project.settings["seeds"] = rng.choice([{"+column_types": {"quota": "text"}}, {"+full_refresh": True}])


def set_hook(rng: Random, project: Project) -> None:
    model = pick(rng, project.of_kind("table", *STATEFUL))
    column = rng.choice(model.columns).name
    hooks = [
        ("post_hook", f"create index {model.name}_named on THIS ({column})"),
        ("post_hook", f"create unique index on THIS ({column})"),
        ("post_hook", f"alter table THIS add primary key ({column})"),
        ("post_hook", "alter table THIS add column loaded boolean"),
        ("post_hook", "alter table THIS add column if not exists loaded boolean"),
        ("post_hook", f"update THIS set {column} = null where ctid = '(0,1)'"),
        ("post_hook", "insert into THIS select * from THIS limit 1"),
        ("post_hook", generate.harmless_hook(rng, model)),
        ("pre_hook", "{% if is_incremental() %}delete from THIS{% endif %}"),
        ("pre_hook", "{% if is_incremental() %}delete from THIS where gone{% endif %}"),
        ("pre_hook", f"delete from THIS where {column} is null"),
    ]
    key, hook = rng.choice(hooks)
    model.config[key] = hook.replace("THIS", "{{ this }}")


EDITS = [
    *[change_stateful_query] * 6,
    *[set_incremental_config, change_seed, set_hook] * 3,
    *[change_key_formula, change_incremental_filter, set_snapshot_config, start_keeping_state] * 2,
    queries.add_column_and_read_it,
]
