"""A dbt adapter that rowcall has never heard of, and that talks to PostgreSQL.

With it, the tests reach their own server by the way that any other warehouse is reached: through the adapter's
connections, under the guard that reads statements, and in the portable dialect.
"""

import dataclasses
import pathlib

from dbt.adapters.base import AdapterPlugin
from dbt.adapters.postgres import PostgresAdapter, PostgresConnectionManager, PostgresCredentials


@dataclasses.dataclass
class WireCredentials(PostgresCredentials):
    @property
    def type(self):
        return "pgwire"


class WireConnections(PostgresConnectionManager):
    TYPE = "pgwire"


class WireAdapter(PostgresAdapter):
    ConnectionManager = WireConnections


Plugin = AdapterPlugin(
    adapter=WireAdapter,
    credentials=WireCredentials,
    include_path=str(pathlib.Path(__file__).parents[2] / "include/pgwire"),
    dependencies=["postgres"],
)
