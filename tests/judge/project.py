"""A small dbt project as data that edits can change, and the files that it becomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, TypeVar

import yaml

T = TypeVar("T")
Files = dict[str, str]
Tree = dict[str, Any]

PROPERTIES = "models/schema.yml"
SETTINGS = "dbt_project.yml"


class Unfit(Exception):
    """The project has nothing that this step can work on, so another is drawn."""


def pick(rng: Random, options: Sequence[T]) -> T:
    if not options:
        raise Unfit
    return rng.choice(options)


class Dumper(yaml.CSafeDumper):  # type: ignore[misc]
    """Writes YAML as people do: no anchors, and text of several lines as a block."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


Dumper.add_representer(str, Dumper.represent_text)


def to_yaml(tree: Any) -> str:
    return str(yaml.dump(tree, Dumper=Dumper, sort_keys=False, width=200))


@dataclass
class Column:
    """A column, with what held for its values when it was made. Edits do not keep that true."""

    name: str
    type: str
    sql: str = ""
    unique: bool = False
    nullable: bool = False
    values: list[str] = field(default_factory=list)
    from_star: bool = False


@dataclass
class Relation:
    """Something to select from: a source, a seed or a model."""

    call: str
    columns: list[Column]
    # The condition that leaves one row for each key, where there is history.
    current: str = ""

    def of_type(self, *types: str) -> list[Column]:
        return [column for column in self.columns if column.type in types]

    def has(self, name: str) -> bool:
        return any(column.name == name for column in self.columns)


@dataclass
class Model:
    """A model, or a snapshot if its config says so."""

    name: str
    parent: Relation
    columns: list[Column]
    star: str = ""
    join: str = ""
    filters: list[str] = field(default_factory=list)
    incremental_filter: str = ""
    tail: str = ""
    through_cte: bool = False
    config: Tree = field(default_factory=dict)
    # Where the config is written: "sql", "properties" or "settings".
    config_place: str = "sql"
    properties: Tree = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return str(self.config.get("materialized", "view"))

    @property
    def path(self) -> str:
        folder = "snapshots" if self.kind == "snapshot" else "models"
        return f"{folder}/{self.name}.sql"

    def relation(self) -> Relation:
        current = "dbt_valid_to is null" if self.kind == "snapshot" else ""
        return Relation(f"{{{{ ref('{self.name}') }}}}", self.columns, current)

    def own_columns(self) -> list[Column]:
        return [column for column in self.columns if not column.from_star]

    def described(self, name: str) -> Tree:
        """The column's entry in the properties, made if there is none."""
        entries: list[Tree] = self.properties.setdefault("columns", [])
        for entry in entries:
            if entry["name"] == name:
                return entry
        entries.append({"name": name})
        return entries[-1]

    def add_test(self, column: str, test: str | Tree) -> None:
        self.described(column).setdefault("data_tests", []).append(test)

    def query(self) -> str:
        items = [self.star] if self.star else []
        items += [f"{column.sql} as {column.name}" for column in self.own_columns()]
        lines = [f"with input as (select * from {self.parent.call})"] if self.through_cte else []
        lines.append("select\n    " + ",\n    ".join(items))
        lines.append(f"from {'input' if self.through_cte else self.parent.call} as p")
        lines.append(self.join)
        if self.filters or self.incremental_filter:
            lines.append("where " + " and ".join(self.filters or ["true"]))
        if self.incremental_filter:
            lines.append(f"{{% if is_incremental() %}} and {self.incremental_filter} {{% endif %}}")
        lines.append(self.tail)
        return "".join(f"{line}\n" for line in lines if line)

    def text(self) -> str:
        text = self.query()
        if self.config and self.config_place == "sql":
            arguments = ", ".join(f"{key}={value!r}" for key, value in self.config.items())
            text = f"{{{{ config({arguments}) }}}}\n{text}"
        if self.kind == "snapshot":
            return f"{{% snapshot {self.name} %}}\n{text}{{% endsnapshot %}}\n"
        return text


@dataclass
class Project:
    sources: list[Relation]
    settings: Tree
    properties: Tree
    models: list[Model] = field(default_factory=list)
    # Files that are kept as text. They replace those made from the fields above, and None deletes one.
    texts: dict[str, str | None] = field(default_factory=dict)

    def of_kind(self, *kinds: str) -> list[Model]:
        return [model for model in self.models if model.kind in kinds]

    def columns_of(self, parent: Relation) -> Relation:
        """The parent as it is now, after any edit to it."""
        relations = [model.relation() for model in self.models]
        return next((relation for relation in relations if relation.call == parent.call), parent)

    def files(self) -> Files:
        settings, properties = dict(self.settings), dict(self.properties)
        files: dict[str, str | None] = {}
        for model in self.models:
            section = model.path.split("/")[0]
            files[model.path] = model.text()
            entry = {"name": model.name, **model.properties}
            if model.config_place == "properties":
                entry["config"] = spelt_for_yaml(model.config, "")
            if model.config_place == "settings":
                others = settings.get(section, {})
                ours = {**others.get("shop", {}), model.name: spelt_for_yaml(model.config, "+")}
                settings[section] = {**others, "shop": ours}
            properties[section] = [*properties.get(section, []), entry]
        files |= {SETTINGS: to_yaml(settings), PROPERTIES: to_yaml(properties)} | self.texts
        return {path: text for path, text in files.items() if text is not None}


def spelt_for_yaml(config: Tree, prefix: str) -> Tree:
    return {prefix + key.replace("_hook", "-hook" if prefix else "_hook"): value for key, value in config.items()}
