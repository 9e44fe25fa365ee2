"""One seed's project: dbt builds its production once, then rowcall checks and dbt deploys each edit on a copy."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from random import Random

import data
import edits
import generate
import oracle
from project import Files, Project, Unfit, to_yaml
from server import Server

# A stranger's git settings, dbt's variables and those of a CI system must not reach either program.
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "DO_NOT_TRACK": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "TZ": "UTC",
}


@dataclass
class Options:
    binary: Path
    engine: str
    with_state: bool
    # Holds dbt's answers, and a case file for each disagreement.
    out: Path
    verbose: bool


@dataclass
class Judgement:
    seed: int
    edit: int
    kinds: list[str]
    dbt_faults: list[str]
    status: int
    verdict: str
    rowcall_faults: list[str]
    # rowcall failed only for a finding that its docs list, such as tests lost by accident.
    only_findings: bool
    # dbt deploys the edit only because production's old rows hide a fault: it fails on a full refresh.
    hidden_by_history: bool = False
    case: Path | None = None

    @property
    def disagreement(self) -> str | None:
        if self.status not in (0, 1, 2):
            return "crash"
        if self.dbt_faults and self.status == 0:
            return "false pass"
        if not self.dbt_faults and self.status != 0 and not self.only_findings and not self.hidden_by_history:
            return "false failure"
        return None


@dataclass
class History:
    """What came before the edits."""

    tables: str
    deployed: Project
    later_changes: str
    main: Project


class Trial:
    def __init__(self, server: Server, scratch: Path, options: Options, seed: int) -> None:
        self.server, self.options, self.seed = server, options, seed
        self.database, self.production = f"shop_{seed}", f"production_{seed}"
        self.folder = scratch / self.database
        self.runs = 2 if options.with_state else 1
        self.folder.mkdir()
        self.history = self.build_production()
        self.commit_history()

    def close(self) -> None:
        self.server.drop(self.database)
        self.server.drop(self.production)

    def random(self, purpose: str) -> Random:
        return Random(f"{self.seed} {self.options.with_state} {purpose}")

    def draw_history(self, rng: Random) -> History:
        deployed = generate.project(rng, self.options.with_state)
        history = History(data.tables(rng), deployed, "", deployed)
        if self.options.with_state:
            history.later_changes = data.later_changes(rng)
            if rng.random() < 0.35:
                history.main, _ = edits.edited(rng, deployed, edits.UNDEPLOYED, 1)
        return history

    def build_production(self) -> History:
        """Draws until dbt can build a project and would deploy its main, so that any later fault is an edit's."""
        faults: list[str] = []
        for attempt in range(12):
            try:
                history = self.draw_history(self.random(f"project {attempt}"))
            except Unfit:
                continue
            self.server.copy("template0", self.database)
            self.server.run(self.database, history.tables)
            self.write(history.deployed.files())
            faults = oracle.deploy(self.folder, runs=1)
            if not faults:
                self.server.run(self.database, history.later_changes)
                self.server.copy(self.database, self.production)
            if not faults and self.options.with_state:
                faults = self.ask_dbt(history, history.main.files(), full_refresh=False)
            if not faults:
                return history
            if self.options.verbose:
                print(f"seed {self.seed} draws another project, since dbt says: {faults[0]}", flush=True)
        raise RuntimeError(f"dbt builds none of the projects of seed {self.seed}. The last: {faults}")

    def write(self, files: Files) -> None:
        for entry in self.folder.iterdir():
            if entry.is_file():
                entry.unlink()
            elif entry.name != ".git":
                shutil.rmtree(entry)
        login = {"type": "postgres", "host": "127.0.0.1", "port": self.server.port, "user": "postgres"}
        login |= {"password": "unused-under-trust", "dbname": self.database, "threads": 2}
        outputs = {"ci": login | {"schema": "ci"}, "prod": login | {"schema": "analytics"}}
        profile = to_yaml({"shop": {"target": "ci", "outputs": outputs}})
        for path, text in (files | {"profiles.yml": profile, ".gitignore": "target\ndbt_packages\nlogs\n"}).items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)

    def git(self, *arguments: str) -> None:
        author = ["-c", "user.name=judge", "-c", "user.email=judge@example.com", "-c", "maintenance.auto=false"]
        subprocess.run(["git", *author, *arguments], cwd=self.folder, check=True, capture_output=True)

    def commit(self, files: Files) -> None:
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change the project")

    def commit_history(self) -> None:
        self.git("init", "--initial-branch", "main")
        self.commit(self.history.deployed.files())
        self.git("tag", "deployed")
        self.commit(self.history.main.files())
        self.git("switch", "--create", "change")

    def ask_dbt(self, history: History, files: Files, full_refresh: bool) -> list[str]:
        """Answers are kept, so that judging another binary on the same seeds costs little."""
        question = [oracle.VERSION, history.tables, history.deployed.files(), history.later_changes, files]
        digest = hashlib.sha256(json.dumps([question, self.runs, full_refresh]).encode()).hexdigest()
        answer = self.options.out / "answers" / digest
        if not answer.exists():
            self.write(files)
            faults = oracle.deploy(self.folder, self.runs, full_refresh)
            answer.write_text(json.dumps(faults))
        return list(json.loads(answer.read_text()))

    def judge(self, number: int) -> Judgement:
        rng, history = self.random(f"edit {number}"), self.history
        kinds = edits.WITH_STATE if self.options.with_state else edits.WITHOUT_STATE
        head, names = edits.edited(
            rng, history.main, kinds, rng.choice([1, 1, 2, 2] if self.options.with_state else [1, 1, 1, 2])
        )
        full_refresh = self.options.with_state and rng.random() < 0.08
        arguments = ["--deployed", "deployed"] if history.main is not history.deployed else []
        arguments += ["--full-refresh"] if full_refresh else []

        files = head.files()
        self.server.copy(self.production, self.database)
        self.commit(files)
        judgement = self.check(number, names, arguments)
        judgement.dbt_faults = self.ask_dbt(history, files, full_refresh)
        if judgement.disagreement == "false failure" and self.options.with_state:
            self.server.copy(self.production, self.database)
            judgement.hidden_by_history = bool(self.ask_dbt(history, files, full_refresh=True))
        if judgement.disagreement:
            judgement.case = self.keep_case(judgement, files, arguments)
        return judgement

    def check(self, number: int, kinds: list[str], arguments: list[str]) -> Judgement:
        command = [str(self.options.binary), "check", "--base", "main", "--engine", self.options.engine, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=900)
        saved = self.folder / "target/rowcall/results.json"
        if not saved.exists():
            return Judgement(self.seed, number, kinds, [], -1, "no report", [oracle.one_line(done.stderr)], False)
        report = json.loads(saved.read_text())
        faults = [oracle.one_line(report["error"]["message"])] if report.get("error") else []
        for result in report["results"]:
            if result.get("fails_run"):
                detail = result.get("detail") or {}
                reason = detail["error"]["message"] if detail.get("error") else detail.get("title")
                faults.append(oracle.one_line(f"{result['name']}: {reason}"))
        findings = [finding["sentence"] for finding in report["findings"] if finding["fails_run"]]
        only_findings = bool(findings) and not faults
        return Judgement(
            self.seed, number, kinds, [], done.returncode, report["verdict"], faults + findings, only_findings
        )

    def keep_case(self, judgement: Judgement, head: Files, arguments: list[str]) -> Path:
        """Writes the disagreement in the format of tests/cases, with dbt's answer as what is expected."""
        base = self.history.main.files()
        case = {
            "about": f"Edit {judgement.edit} of seed {self.seed}: {', '.join(judgement.kinds)}.",
            "dbt": "; ".join(judgement.dbt_faults) or "the deploy passes",
            "args": arguments,
            "sql": self.history.tables,
            "base": base,
            "deployed": differences(base, self.history.deployed.files()),
            "after": self.history.later_changes,
            "head": differences(base, head),
            "expect": {"exit": [1, 2] if judgement.dbt_faults else 0},
        }
        path = self.options.out / f"{'state-' * self.options.with_state}{self.seed}-{judgement.edit}.yml"
        path.write_text(to_yaml({key: value for key, value in case.items() if value}))
        return path


def differences(old: Files, new: Files) -> dict[str, str | None]:
    return {path: new.get(path) for path in sorted(old | new) if old.get(path) != new.get(path)}
