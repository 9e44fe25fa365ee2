"""The raw tables that every project reads, and the rows that come and go after a deploy."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone
from random import Random

from project import Column, Relation

# Microbatch models follow the clock, so the rows lie in the last few days.
TODAY = datetime.now(timezone.utc).date()
FIRST_DAY = TODAY - timedelta(days=2)
STATUSES = ["open", "paid", "void"]
REGIONS = ["north", "south"]
REGIONS_CSV = "region,manager,quota\nnorth,n1,10\nsouth,s1,20\n"


def sources() -> list[Relation]:
    orders = [
        Column("id", "integer", unique=True),
        Column("customer_id", "integer"),
        Column("amount", "integer"),
        Column("discount", "integer", nullable=True),
        Column("status", "text", values=STATUSES),
        Column("created_at", "timestamp"),
        Column("updated_at", "timestamp"),
    ]
    customers = [
        Column("id", "integer", unique=True),
        Column("label", "text", unique=True),
        Column("region", "text", values=REGIONS),
        Column("score", "integer", nullable=True),
        Column("created_at", "timestamp"),
        Column("updated_at", "timestamp"),
    ]
    return [
        Relation("{{ source('raw', 'orders') }}", orders),
        Relation("{{ source('raw', 'customers') }}", customers),
    ]


def regions_seed() -> Relation:
    columns = [Column("region", "text", unique=True, values=REGIONS), Column("manager", "text")]
    return Relation("{{ ref('regions') }}", [*columns, Column("quota", "integer")])


def tables(rng: Random) -> str:
    return f"""\
create schema raw;
create table raw.customers as
select g as id, 'c' || g as label, (array{REGIONS})[1 + g % 2] as region, nullif(g % 4, 0) as score,
    timestamp '{FIRST_DAY}' + g * interval '5 hours' as created_at,
    timestamp '{FIRST_DAY}' + g * interval '5 hours' as updated_at
from generate_series(1, 6) g;
create table raw.orders as
select g as id, 1 + g % {rng.randint(4, 6)} as customer_id, 10 * (1 + g % {rng.randint(5, 13)}) as amount,
    nullif(g % {rng.randint(3, 7)}, 1) as discount, (array{STATUSES})[1 + g % 3] as status,
    timestamp '{FIRST_DAY}' + g * interval '3 hours' as created_at,
    timestamp '{FIRST_DAY}' + g * interval '3 hours' as updated_at
from generate_series(1, {rng.randint(10, 15)}) g;
"""


def later_changes(rng: Random) -> str:
    now = f"'{TODAY} 00:05'"
    changes = [
        f"insert into raw.orders values (21, 1, 30, 2, 'open', {now}, {now}), (22, 2, 70, null, 'paid', {now}, {now});",
        f"insert into raw.customers values (7, 'c7', 'north', 1, {now}, {now});\n"
        f"insert into raw.orders values (23, 7, 20, 0, 'open', {now}, {now});",
        f"update raw.orders set status = 'paid', amount = amount + 10, updated_at = {now} where id in (3, 9);",
        f"update raw.customers set region = 'south', updated_at = {now} where id = 2;",
        f"delete from raw.orders where id = {rng.randint(1, 10)};",
        "delete from raw.orders where customer_id = 3;\ndelete from raw.customers where id = 3;",
    ]
    return "".join(f"{change}\n" for change in changes if rng.random() < 0.45)
