"""Edits that an author might make. None says whether it breaks anything: only dbt does.

An edit changes the project in place, or raises `Unfit`. A kind that is listed twice is drawn twice as often.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from random import Random

from edits import configs, properties, queries, state, templates
from project import Project, Unfit

Edit = Callable[[Random, Project], None]

WITHOUT_STATE: Sequence[Edit] = [*queries.EDITS, *configs.EDITS, *properties.EDITS, *templates.EDITS]
WITH_STATE: Sequence[Edit] = [*state.EDITS, *state.EDITS, *queries.EDITS, *templates.VALUE_EDITS, configs.materialize]
# What main may hold that production does not run yet.
UNDEPLOYED: Sequence[Edit] = [queries.add_column, queries.rename_everywhere, queries.change_values, templates.set_var]


def edited(rng: Random, project: Project, kinds: Sequence[Edit], count: int) -> tuple[Project, list[str]]:
    """A copy of the project after that many edits which change its files, and their names."""
    names: list[str] = []
    while len(names) < count:
        edit, copy = rng.choice(kinds), deepcopy(project)
        try:
            edit(rng, copy)
        except Unfit:
            continue
        if copy.files() != project.files():
            project = copy
            names.append(edit.__name__)
    return project, names
