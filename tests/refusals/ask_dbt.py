"""Parses each project folder named on standard input with dbt, all in one process.

Prints one line of JSON for each: null if dbt accepts it, or else dbt's message.
"""

import json
import sys

from dbt.cli.main import dbtRunner
from dbt_common.tests import enable_test_caching


def refusal(folder: str) -> str | None:
    result = dbtRunner().invoke(
        [
            *("parse", "--project-dir", folder, "--profiles-dir", folder),
            *("--no-partial-parse", "--no-write-json"),
            *("--log-level", "none", "--log-level-file", "none"),
        ]
    )
    return None if result.success else str(result.exception)


def main() -> None:
    # dbt then parses its own macros only once.
    enable_test_caching()
    for line in sys.stdin:
        print(json.dumps(refusal(line.strip())), flush=True)


if __name__ == "__main__":
    main()
