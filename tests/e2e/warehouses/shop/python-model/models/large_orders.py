from typing import Any


def model(dbt: Any, session: Any) -> Any:
    return dbt.ref("orders").filter("amount > 70")
