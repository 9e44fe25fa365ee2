"""Has real dbt deploy a project, inside this process, and says what went wrong.

Starting dbt costs far more than a small build, so it is imported once. Only pure steps are remembered between
builds, such as compiling a template's text. Partial parsing is off.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from types import CodeType
from typing import Any

from dbt.cli.main import dbtRunner
from dbt.version import __version__
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.tests import enable_test_caching

VERSION: str = __version__
QUIET = ["--log-level", "none", "--log-level-file", "none", "--no-send-anonymous-usage-stats"]
BUILD = ["build", "--target", "prod", "--no-partial-parse", "--no-write-json", "--threads", "1"]


def remember_templates() -> None:
    enable_test_caching()
    compile_anew = MacroFuzzEnvironment.compile
    compiled: dict[tuple[type, str], CodeType] = {}

    def compile_once(environment: Any, source: str) -> CodeType:
        key = (type(environment), source)
        if key not in compiled:
            compiled[key] = compile_anew(environment, source)
        return compiled[key]

    MacroFuzzEnvironment.compile = compile_once


def one_line(text: object) -> str:
    return " ".join(str(text).split())[:300]


def invoke(folder: Path, arguments: list[str]) -> list[str]:
    os.chdir(folder)
    outcome = dbtRunner().invoke([*arguments, *QUIET, "--project-dir", str(folder), "--profiles-dir", str(folder)])
    if outcome.success:
        return []
    if outcome.exception or not outcome.result:
        return [f"refused: {one_line(outcome.exception)}"]
    failed = [it for it in outcome.result if it.status in ("error", "fail", "partial success")]
    return [f"{it.node.name}: {one_line(it.message)}" for it in failed] or ["failed"]


def deploy(folder: Path, runs: int, full_refresh: bool = False) -> list[str]:
    """The faults of the first run that has any. A full refresh applies to the first run only."""
    shutil.rmtree(folder / "dbt_packages", ignore_errors=True)
    if (folder / "packages.yml").exists() and (faults := invoke(folder, ["deps"])):
        return faults
    for run in range(runs):
        if faults := invoke(folder, BUILD + (["--full-refresh"] if full_refresh and run == 0 else [])):
            return [f"run {run + 1}: {fault}" for fault in faults]
    return []
