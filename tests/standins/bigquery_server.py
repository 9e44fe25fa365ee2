"""Stands in for BigQuery: crucible, which translates to DuckDB, with a hash in place of the one that it lacks."""

from typing import Any

import serving
from crucible.dialects.bigquery import transforms
from crucible.engine import Engine
from crucible.server.app import create_app
from sqlglot import exp


def fingerprints(statement: Any, _context: Any) -> Any:
    """DuckDB's `hash` has no sign, so it loses a bit to fit a `bigint`."""
    for call in list(statement.find_all(exp.FarmFingerprint)):
        hashed = exp.Anonymous(this="hash", expressions=call.expressions)
        call.replace(exp.cast(exp.BitwiseRightShift(this=hashed, expression=exp.Literal.number(1)), "bigint"))
    return statement


transforms.PIPELINE = (("fingerprints", fingerprints), *transforms.PIPELINE)
port = serving.serve_web_application(create_app("bigquery", Engine(None)))

serving.announce_and_wait(
    {
        "type": "bigquery",
        "method": "oauth-secrets",
        "token": "quiet-heron-4417",
        # Without a project, dbt looks for real credentials.
        "project": "test-project",
        "api_endpoint": f"http://{serving.HOST}:{port}",
        "job_retries": 0,
    },
    {"NO_GCE_CHECK": "true"},
)
