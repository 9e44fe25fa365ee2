"""A dbt adapter that rowcall has never heard of, and that talks to PostgreSQL.

With it, the tests reach their own server by the way that any other warehouse is reached: through the adapter's
connections, under the guard that reads statements, and in the portable dialect. Two variables make it
more like a hosted warehouse:

- `PGWIRE_REFUSES` is a pattern. A statement in which it is found is an error.
- `PGWIRE_ROUND_TRIPS` names a file. Each login and statement then takes a second longer, and adds a line to it: its
  start, its end and its first words.
"""

import contextlib
import dataclasses
import os
import pathlib
import re
import threading
import time
from typing import Any, Iterator

from dbt.adapters.base import AdapterPlugin
from dbt.adapters.postgres import PostgresAdapter, PostgresConnectionManager, PostgresCredentials
from dbt_common.exceptions import DbtDatabaseError

# Snowflake's adapter replaces a table or a view in one statement, and sends none of these.
NO_ROUND_TRIP = re.compile(r"^(begin|commit)|^alter \w+ .* rename to |^drop .*__dbt_(backup|tmp)|\bpg_depend\b", re.I)


@contextlib.contextmanager
def round_trip(sql: str) -> Iterator[None]:
    log = os.environ.get("PGWIRE_ROUND_TRIPS")
    words = " ".join(re.sub(r"/\*.*?\*/", "", sql, flags=re.S).split())
    if not log or NO_ROUND_TRIP.search(words):
        yield
        return
    start = time.time()
    time.sleep(1)
    try:
        yield
    finally:
        with open(log, "a") as lines:
            lines.write(f"{start} {time.time()} {words[:160]}\n")


@dataclasses.dataclass
class WireCredentials(PostgresCredentials):
    @property
    def type(self) -> str:
        return "pgwire"


class WireConnections(PostgresConnectionManager):
    TYPE = "pgwire"
    logged_in = threading.local()

    @classmethod
    def open(cls, connection: Any) -> Any:
        # dbt connects again for each node, but Snowflake's adapter keeps a thread's connection.
        if getattr(cls.logged_in, "once", False):
            return super().open(connection)
        cls.logged_in.once = True
        with round_trip("log in"):
            return super().open(connection)

    def add_query(self, sql: str, *args: Any, **kwargs: Any) -> Any:
        if re.search(os.environ.get("PGWIRE_REFUSES", "(?!)"), sql):
            raise DbtDatabaseError("this warehouse has no such syntax")
        with round_trip(sql):
            return super().add_query(sql, *args, **kwargs)


class PgwireAdapter(PostgresAdapter):
    ConnectionManager = WireConnections


Plugin = AdapterPlugin(
    adapter=PgwireAdapter,
    credentials=WireCredentials,
    include_path=str(pathlib.Path(__file__).parents[2] / "include/pgwire"),
    dependencies=["postgres"],
)
