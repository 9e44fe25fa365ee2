"""Edits to YAML files and docs blocks, most of which know nothing of what a key means."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from typing import Any

import yaml

from project import PROPERTIES, SETTINGS, Project, Unfit, pick, to_yaml


def places(tree: Any) -> Iterator[tuple[Any, Any]]:
    """Every mapping with each of its keys, and every list with each of its positions."""
    if isinstance(tree, (dict, list)):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from places(tree[key])


def change_tree(rng: Random, project: Project) -> None:
    path = rng.choice([PROPERTIES, PROPERTIES, SETTINGS])
    try:
        tree = yaml.load(project.files()[path], yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise Unfit from error
    holder, key = pick(rng, list(places(tree)))
    value, step = holder[key], rng.choice(["drop", "replace", "replace", "misspell", "repeat"])
    if step == "drop":
        del holder[key]
    elif step == "replace":
        holder[key] = rng.choice([None, 1, True, "other", "two words", [value], {}, "{{ gone }}", "{{ open"])
    elif isinstance(holder, list):
        holder.append(value)
    else:
        holder[f"{key}s"] = holder.pop(key)
    project.texts[path] = to_yaml(tree)


def change_line(rng: Random, project: Project) -> None:
    lines = project.files()[PROPERTIES].splitlines(keepends=True)
    at = rng.randrange(len(lines))
    line = lines[at]
    lines[at] = rng.choice(
        [f"  {line}", f"\t{line}", f"# {line}", line * 2, line.replace(": ", ":"), f"{line}# note\n"]
    )
    project.texts[PROPERTIES] = "".join(lines)


def add_anchors(rng: Random, project: Project) -> None:
    text = project.files()[PROPERTIES].replace("name: finance", "name: &team finance", 1)
    second = rng.choice(["*team", "&team finance", "*gone"])
    project.texts[PROPERTIES] = text.replace("name: finance", f"name: {second}", 1)


def describe(rng: Random, project: Project) -> None:
    model = rng.choice(project.models)
    place = rng.choice([model.properties, model.described(rng.choice(model.columns).name)])
    texts = ["Plain words.", "{{ doc('about') }}", "{{ doc('gone') }}", None, "{{ var('factor') }}", "{% if %}"]
    place["description"] = rng.choice([*texts, "{{ ref('m1') }}", "It's {{ target.name }}"])


def change_docs(rng: Random, project: Project) -> None:
    block = project.texts["models/docs.md"] or ""
    project.texts["models/docs.md"] = rng.choice(
        [
            None,
            block * 2,
            block.replace("{% enddocs %}", ""),
            block.replace("about", "other"),
            block.replace("One", "A"),
        ]
    )


def add_resource(rng: Random, project: Project) -> None:
    name = rng.choice([*(model.name for model in project.models), "gone"])
    exposure = {"name": rng.choice(["sheet", "board"]), "type": rng.choice(["analysis", "report"])}
    resources = [
        {"exposures": [exposure | {"owner": {"name": "finance"}, "depends_on": [f"ref('{name}')"]}]},
        {"models": [{"name": name, "description": "Again."}]},
        {"groups": [{"name": rng.choice(["finance", "sales"]), "owner": {"name": "sales"}}]},
        {"metrics": [{"name": "total", "label": "Total", "type": "simple", "type_params": {"measure": "gone"}}]},
        {"macros": [{"name": "scaled", "description": "Multiplies."}]},
        {"sources": [{"name": rng.choice(["raw", "more"]), "schema": "raw", "tables": [{"name": "orders"}]}]},
    ]
    project.texts["models/more.yml"] = to_yaml(rng.choice(resources))


def change_unit_test(rng: Random, project: Project) -> None:
    case = pick(rng, project.properties.get("unit_tests", []))
    rows = rng.choice([case["expect"]["rows"], case["given"][0]["rows"]])
    rows[0][rng.choice(["id", "customer_id", "gone"])] = rng.choice([2, 3, None])


EDITS = [*[change_tree] * 6, *[change_line, describe, add_resource] * 2, add_anchors, change_docs, change_unit_test]
