"""A private PostgreSQL server that lasts for one run and keeps nothing."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg2

SETTINGS = "-c fsync=off -c full_page_writes=off -c autovacuum=off -c jit=off -c timezone=UTC"


@dataclass
class Server:
    port: int

    def run(self, database: str, *statements: str) -> None:
        with closing(psycopg2.connect(host="127.0.0.1", port=self.port, user="postgres", dbname=database)) as link:
            link.autocommit = True
            for statement in filter(None, statements):
                link.cursor().execute(statement)

    def drop(self, database: str) -> None:
        self.run("postgres", f"drop database if exists {database} with (force)")

    def copy(self, template: str, database: str) -> None:
        self.drop(database)
        self.run("postgres", f"create database {database} template {template}")


def programs() -> Path:
    """The folder of the server's programs, which Debian keeps off PATH."""
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not found:
        raise SystemExit("PostgreSQL is not installed: scripts/setup installs it.")
    return Path(found).parent


@contextmanager
def started(folder: Path) -> Iterator[Server]:
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    folder.mkdir()
    if user:
        folder.parent.chmod(0o755)
        shutil.chown(folder, user)

    def call(program: str, *arguments: str) -> None:
        command = [str(programs() / program), "-D", str(folder / "data"), *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    call("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
    call("pg_ctl", "-w", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' {SETTINGS}", "start")
    try:
        yield Server(port)
    finally:
        call("pg_ctl", "-m", "immediate", "stop")
