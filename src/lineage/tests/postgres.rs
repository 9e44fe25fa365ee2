//! Holds lineage against PostgreSQL: in random queries, changing a column changes only what lineage
//! says that it can.

/// The end-to-end tests' server, of which this needs a small part.
#[allow(dead_code)]
#[path = "../../../tests/e2e/support"]
mod support {
    mod database;
    mod programs;
    mod server;

    pub use database::{Database, Session};
    pub use programs::{postgres_program, succeed};
    pub use server::{PASSWORD, Server};
}

use fastrand::Rng;

use super::traced;
use crate::lineage::Input;
use support::{Server, Session};

const TABLES: &str = "
    create table a as select n % 4 as id, nullif(n % 3, 2) as x, n * 7 % 5 as y from generate_series(1, 7) n;
    create table b as select n % 5 as id, n * 3 % 4 as z, nullif(n % 4, 1) as w from generate_series(1, 6) n;
    create table c as select n % 3 as k, n % 2 as x from generate_series(1, 4) n";

const COLUMNS: [(&str, &str); 8] = [
    ("a", "id"),
    ("a", "x"),
    ("a", "y"),
    ("b", "id"),
    ("b", "z"),
    ("b", "w"),
    ("c", "k"),
    ("c", "x"),
];

/// Every query gives three integer columns, `p`, `q` and `r`.
const LEAVES: [&str; 7] = [
    "select * from a t (p, q, r)",
    "select w as p, id as q, z as r from b",
    "select k as p, x as q, 1 as r from c",
    "select y as p, z as q, id as r from a full join b using (id)",
    "select p, q, r from (select * from a natural join c) t (p, s, q, r)",
    "select p, q, r from (select * from b join a using (id)) t (s, p, u, q, r)",
    "select (select max(z) from b where w = y) as p, x as q, 2 as r from a",
];

/// `@` is a smaller query, and `?` one of its columns. None depends on the order of rows.
const STEPS: [&str; 27] = [
    "select ? as p, ? + 1 as q, coalesce(?, 0) as r from (@) t",
    "select case when ? is null then 1 else ? end as p, 0 as q, ? as r from (@) t",
    "select * from (@) t where ? > 0",
    "with s as (@), u as (select * from s) select ? as p, ? as q, 3 as r from u",
    "with s (r, p, q) as (@) select p, q, r from s",
    "select t.? as p, u.? as q, t.? as r from (@) t join (@) u on t.? = u.?",
    "select t.* from (@) t left join (@) u on t.? < u.?",
    "select u.? as p, t.? as q, 0 as r from (@) t right join (@) u using (?)",
    "select * from (@) t natural full join (select ? as q from (@) v) u",
    "select ? as p, count(?)::int as q, max(?) as r from (@) t group by 1",
    "select min(?) as p, count(*)::int as q, 0 as r from (@) t group by ? having max(?) > 0",
    "select sum(?) filter (where ? > 1)::int as p, 0 as q, 0 as r from (@) t group by rollup (?)",
    "select ? as p, (rank() over (partition by ? order by ?))::int as q, 0 as r from (@) t",
    "select (sum(?) over w)::int as p, ? as q, 0 as r from (@) t window w as (order by ?)",
    "select p, 0 as q, 0 as r from (select distinct ? as p, ? as q from (@) t) u",
    "select distinct on (t.q) r as p, 0 as q, 0 as r from (@) t order by t.q, t.r",
    "select * from (@) t order by ? fetch first 2 rows with ties",
    "select * from (@) t union all select ?, ?, ? from (@) u",
    "(@) union (@)",
    "(@) except all (@)",
    "select ? as p, 0 as q, 0 as r from (@) t intersect select ?, 0, 0 from (@) u",
    "select * from (@) t where exists (select * from (@) u where u.? = t.?)",
    "select * from (@) t where ? not in (select ? from (@) u)",
    "select length(replace(t::text, '1', '')) as p, ? as q, 0 as r from (@) t",
    "select v as p, n::int as q, ? as r from (@) t, unnest(array[?, ?]) with ordinality e (v, n)",
    "select t.? as p, v as q, 0 as r from (@) t, lateral (select z + ? as v from b where w = ?) u",
    "with recursive s (p, q, r, n) as (select *, 0 from (@) t union all
       select q, r, p, n + 1 from s where n < 2) select ? as p, 0 as q, n as r from s",
];

fn query(random: &mut Rng, depth: usize) -> String {
    if depth == 0 {
        return LEAVES[random.usize(..LEAVES.len())].to_owned();
    }
    let mut sql = String::new();
    for letter in STEPS[random.usize(..STEPS.len())].chars() {
        match letter {
            '@' => sql += &query(random, depth - 1),
            '?' => sql.push(['p', 'q', 'r'][random.usize(..3)]),
            other => sql.push(other),
        }
    }
    sql
}

/// The values of each of the query's columns, sorted.
fn values(session: &Session, sql: &str) -> [Vec<String>; 3] {
    let rows = session.sql(sql);
    std::array::from_fn(|at| {
        let mut values: Vec<String> = rows.iter().map(|row| row[at].clone()).collect();
        values.sort();
        values
    })
}

#[test]
fn a_changed_column_moves_only_what_lineage_says_reads_it() {
    let database = Server::shared().database();
    let session = database.session();
    session.sql(TABLES);
    session.sql("set jit = off; analyze");
    let mut random = Rng::with_seed(7);
    let (mut moved, mut spared) = (0, 0);
    for round in 0..200 {
        let sql = query(&mut random, 1 + round % 3);
        let lineage = traced("postgres", &sql);
        let before = values(&session, &sql);
        for (table, column) in COLUMNS {
            let is_it =
                |it: &Input| it.table.identifier() == table && it.column.as_deref() == Some(column);
            session.sql(&format!(
                "begin; update {table} set {column} = nullif(coalesce({column}, 2) * 2, 2)"
            ));
            let after = values(&session, &sql);
            session.sql("rollback");
            for (at, output) in lineage.columns.0.iter().enumerate() {
                let may_move = output.inputs().all().chain(lineage.rows.all()).any(is_it);
                let has_moved = before[at] != after[at];
                assert!(
                    may_move || !has_moved,
                    "{table}.{column} moves column {at} of\n{sql}"
                );
                assert!(
                    !may_move || lineage.reads.iter().any(is_it),
                    "{table}.{column} in\n{sql}"
                );
                moved += usize::from(has_moved);
                spared += usize::from(!may_move);
            }
        }
    }
    // Neither a lineage of everything nor data that never moves would prove anything.
    assert!(
        moved > 500 && spared > 1_000,
        "{moved} moved and {spared} spared"
    );
}
