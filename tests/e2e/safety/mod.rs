//! rowcall beside production: no stray writes, no leftovers, and no false pass whatever goes wrong.

mod connecting;
mod embedded;
mod faults;
mod guard;
mod kept;
mod leftovers;
mod limits;
mod loads;
mod pooler;
mod privileges;
mod publication;
mod ties;
mod tls;

use crate::support::{Database, Files, Project, Run, Running, Session, wait_until};

/// Two models, with one test that fails and one that passes.
const SHOP: Files = &[
    (
        "models/orders.sql",
        "{{ config(materialized='table') }} select * from (values (1), (1), (2)) t (id)",
    ),
    (
        "models/totals.sql",
        "select count(*) as orders from {{ ref('orders') }}",
    ),
    (
        "models/schema.yml",
        "models: [{name: orders, columns: [{name: id, data_tests: [unique, not_null]}]}]",
    ),
];

#[track_caller]
fn has_shop_verdicts(run: &Run) -> &Run {
    run.exits(1)
        .built_everything()
        .has("unique_orders_id", "fail 1")
        .has("not_null_orders_id", "pass")
}

/// A test that stands at the [`Gate`], and then fails with three rows.
const GATED_TEST: (&str, &str) = (
    "tests/gated.sql",
    "select id from {{ ref('orders') }}, public.gate()",
);

/// A model whose build stands at the [`Gate`].
const GATED_MODEL: (&str, &str) = (
    "models/gated.sql",
    "{{ config(pre_hook='select public.gate()') }} select * from {{ ref('orders') }}",
);

/// Holds runs at a known point for as long as a test needs, however slow the machine is.
struct Gate(Session);

impl Gate {
    fn close(database: &Database) -> Self {
        let session = database.session();
        // rowcall's own waits for a lock are too short to be seen for certain.
        session.sql(
            "create or replace function public.gate() returns void language sql set lock_timeout = 0
                 as 'select pg_advisory_xact_lock_shared(1)'",
        );
        session.sql("select pg_advisory_lock(1)");
        Self(session)
    }

    /// The server processes that stand at it.
    fn waiting(&self) -> Vec<String> {
        let here = "database = (select oid from pg_database where datname = current_database())";
        self.0
            .sql(&format!(
                "select pid from pg_locks where locktype = 'advisory' and not granted and {here}"
            ))
            .concat()
    }

    fn wait_for(&self, queries: usize) {
        wait_until("the runs stand at the gate", || {
            self.waiting().len() == queries
        });
    }

    /// Starts `check --all`, and returns once it stands at the gate.
    fn hold(&self, project: &Project) -> Running {
        let running = project.rowcall("check --all --lock-timeout 10m").spawn();
        self.wait_for(1);
        running
    }

    fn open(self) {
        self.0.sql("select pg_advisory_unlock(1)");
    }
}

fn wait_until_locked_out(database: &Database) {
    let session = database.session();
    let blocked = "select from pg_stat_activity where datname = current_database() \
        and wait_event = 'relation' and application_name like 'rowcall %'";
    wait_until("rowcall waits for a table", || {
        !session.sql(blocked).is_empty()
    });
}

/// A new role that can log in, with a name that no other test uses.
fn new_role(database: &Database, options: &str) -> String {
    let role = format!("ci_{}", database.name);
    database.sql(&format!(
        "create role {role} login {options}; grant create on database {} to {role}",
        database.name
    ));
    role
}
