"""Prints, as JSON, the members that the installed dbt gives each of some Jinja expressions."""

import dataclasses
import datetime
import decimal
import json
import re
from pathlib import Path

import agate
import pytz
from dbt.adapters.postgres import PostgresAdapter, PostgresColumn, PostgresRelation
from dbt.config.runtime import RuntimeConfig
from dbt.context import base, exceptions_jinja, providers
from dbt.flags import get_flag_obj
from dbt.include import global_project, postgres

# What dbt's serialization library adds to every dataclass.
SERIALIZATION = {"ADDITIONAL_PROPERTIES", "Config", "json_schema", "from_msgpack", "to_msgpack"}


def public(value: object) -> list[str]:
    return [name for name in dir(value) if not name.startswith("_") and name not in SERIALIZATION]


def macros() -> list[str]:
    names = []
    for package in (global_project, postgres):
        for file in Path(package.PACKAGE_PATH).glob("**/*.sql"):
            text = file.read_text()
            names += re.findall(r"{%-?\s*macro\s+(\w+)", text)
            names += [f"test_{name}" for name in re.findall(r"{%-?\s*test\s+(\w+)", text)]
            kinds = re.findall(r"{%-?\s*materialization\s+(\w+)", text)
            names += [f"materialization_{kind}_default" for kind in kinds]
    return names


relation = PostgresRelation.create("a", "b", "c")
table = agate.Table([("x",)], ["a"])
moment = datetime.datetime(2020, 1, 1)
members = {
    "": [name for name in providers.ModelContext._context_members_ if name != "return"],
    "dbt": macros(),
    "adapter": [*PostgresAdapter._available_, *public(providers.RuntimeDatabaseWrapper), "Relation"],
    "adapter.config": [field.name for field in dataclasses.fields(RuntimeConfig)],
    "config": public(providers.RuntimeConfigObject),
    "exceptions": list(exceptions_jinja.CONTEXT_EXPORTS),
    "flags": public(get_flag_obj()),
    "this": public(relation),
    "this.path": public(relation.path),
    "this.quote_policy": public(relation.quote_policy),
    "api.Relation": public(PostgresRelation),
    "api.Column": public(PostgresColumn),
    "api.Column('a', 'text')": public(PostgresColumn("a", "text")),
    "run_query('')": public(table),
    "run_query('').rows[0]": public(table.rows[0]),
    "run_query('').columns[0]": public(table.columns[0]),
    "run_query('').group_by('a')": public(table.group_by("a")),
    "run_query('').columns[1].values()[0]": public(decimal.Decimal(1)),
    "modules.datetime.datetime": public(datetime.datetime),
    "modules.datetime.date": public(datetime.date),
    "run_started_at": public(moment),
    "run_started_at.date()": public(moment.date()),
    "run_started_at.time()": public(moment.time()),
    "modules.datetime.timedelta(1)": public(datetime.timedelta(1)),
    "modules.pytz.timezone('Europe/Paris')": public(pytz.timezone("Europe/Paris")),
    "modules.re.compile('a')": public(re.compile("a")),
    "modules.re.match('a', 'a')": public(re.match("a", "a")),
    "'a'": public("a"),
    "(1)": public(1),
    "(1.5)": public(1.5),
    "[]": public([]),
    "{}": public({}),
    "set([])": public(set()),
}
for module, exports in base.get_context_modules().items():
    members[f"modules.{module}"] = list(exports)
print(json.dumps(members))
