"""DuckDB is the real engine, and needs no server: this only names a file."""

import os

import serving

serving.announce_and_wait(
    {
        "type": "duckdb",
        "path": os.path.abspath("shop.duckdb"),
        "config_options": {"autoinstall_known_extensions": False},
    },
    {},
)
