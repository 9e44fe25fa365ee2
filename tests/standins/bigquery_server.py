"""Stands in for BigQuery: crucible, which translates to DuckDB."""

import serving
from crucible.engine import Engine
from crucible.server.app import create_app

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
