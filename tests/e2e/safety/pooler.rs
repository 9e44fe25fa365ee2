//! Everything works through PgBouncer in transaction mode, and leaves its connections as they were.

use std::process::{Child, Stdio};

use rustix::process::Signal;

use super::leftovers::{eight_runs_leave_each_other_alone, is_stopped_cleanly};
use super::{GATED_TEST, SHOP, has_shop_verdicts};
use crate::support::{Project, as_server_user, free_port, program, wait_until};

struct Pooler(Child);

impl Pooler {
    /// Starts it, and points the project's profile at it.
    fn before(project: &Project, connections: usize) -> Self {
        let (server, port) = (&project.db().server, free_port());
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
             default_pool_size = {connections}\nserver_round_robin = 1\n",
            server.port
        );
        let config = server.put(&format!("pgbouncer-{port}.ini"), config.as_bytes());
        let pooler = Self(
            as_server_user(&program("pgbouncer"))
                .arg(config)
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        wait_until("PgBouncer listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        project.write_profile(&format!("port: {port}"));
        pooler
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_whole_job_shares_two_connections_and_leaves_no_state_on_them() {
    let project = Project::new(SHOP);
    let _pooler = Pooler::before(&project, 2);
    project.sql("create type mood as enum ('calm'); create type size as enum ('big')").write(&[
        ("seeds/colours.csv", "name\nred\n"),
        (
            "models/moods.sql",
            "{{ config(pre_hook='set work_mem = 777; create temporary table t ()') }}
             {% do run_query('select null::mood') %} select 1 as id",
        ),
        ("tests/sizes.sql", "{% do run_query('select null::size') %} select 'big'::size"),
        (
            "tests/no_state.sql",
            "select name from pg_prepared_statements union all select name from pg_settings where setting = '777'
             union all select 't' where to_regclass('pg_temp.t') is not null",
        ),
    ]);
    for _ in 0..3 {
        let run = project.db().untouched_by(|| project.run("check --all"));
        has_shop_verdicts(&run)
            .has("sizes", "fail 1")
            .has("no_state", "pass");
    }
}

#[test]
fn a_signal_stops_the_query_and_not_the_pooler() {
    let project = Project::new(SHOP);
    let mut pooler = Pooler::before(&project, 1);
    is_stopped_cleanly(project.write(&[GATED_TEST]), Signal::INT);
    assert!(pooler.0.try_wait().unwrap().is_none());
}

#[test]
fn eight_runs_at_once() {
    let project = Project::new(SHOP);
    let _pooler = Pooler::before(&project, 12);
    eight_runs_leave_each_other_alone(&project);
}
