//! What PostgreSQL's catalog says of the role: whether it could write production, and whether a policy hides rows.

use std::collections::BTreeSet;

use serde_json::json;

use super::findings::Findings;
use crate::project::{Relation, quote_literal};
use crate::warehouse::Session;
use crate::words::names;

/// The role's name, as SQL writes it.
pub fn role(session: &dyn Session) -> Option<String> {
    // If this fails, so does the next query, whose error is shown.
    let answer = session.read("select quote_ident(current_user)").ok()?;
    answer.rows.into_iter().flatten().flatten().next()
}

/// One row for each relation: the columns of `Rights`, in their order.
const RIGHTS: &str = "\
    select format('%I', nspname), format('%I.%I', nspname, relname), \
      (select rolsuper from pg_roles where rolname = current_user), \
      pg_has_role(relowner, 'member') or pg_has_role(nspowner, 'member'), \
      has_table_privilege(c.oid, 'delete, truncate') or has_any_column_privilege(c.oid, 'insert, update'), \
      has_schema_privilege(n.oid, 'create'), \
      row_security_active(c.oid) and (not exists (select from applying where polrelid = c.oid and polpermissive and shows_all) \
        or exists (select from applying where polrelid = c.oid and not polpermissive and not shows_all)) \
    from pg_class c join pg_namespace n on n.oid = relnamespace \
    join wanted on value->>0 = nspname and value->>1 = relname order by 2";

/// The policies that decide what the role reads.
const POLICIES: &str = "\
    select polrelid, polpermissive, pg_get_expr(polqual, polrelid) = 'true' as shows_all from pg_policy \
    where polcmd in ('r', '*') and exists ( \
      select from unnest(polroles) id where case when id = 0 then true else pg_has_role(id, 'usage') end)";

/// Names are as SQL writes them.
struct Rights {
    schema: String,
    relation: String,
    is_superuser: bool,
    owns: bool,
    writes: bool,
    creates: bool,
    misses_rows: bool,
}

impl Rights {
    fn read(row: Vec<Option<String>>) -> Self {
        let mut cells = row.into_iter().map(Option::unwrap_or_default);
        let mut next = || cells.next().unwrap_or_default();
        Self {
            schema: next(),
            relation: next(),
            is_superuser: next() == "t",
            owns: next() == "t",
            writes: next() == "t",
            creates: next() == "t",
            misses_rows: next() == "t",
        }
    }
}

pub fn examine(session: &dyn Session, relations: &[Relation], role: &str, findings: &mut Findings) {
    let wanted: BTreeSet<_> = relations.iter().map(Relation::catalog_name).collect();
    let query = format!(
        "with wanted as (select value from json_array_elements({})), applying as ({POLICIES}) {RIGHTS}",
        quote_literal(&json!(wanted).to_string())
    );
    if let Some(answer) = findings.require("writes", session.read(&query)) {
        let rights: Vec<Rights> = answer.rows.into_iter().map(Rights::read).collect();
        examine_writes(&rights, role, findings);
        examine_policies(&rights, role, findings);
    }
}

fn examine_writes(rights: &[Rights], role: &str, findings: &mut Findings) {
    const TOPIC: &str = "writes";
    if rights.iter().any(|it| it.is_superuser || it.owns) {
        let text = format!(
            "{role} is a superuser or an owner, so a pull request's SQL could change production"
        );
        let fix =
            "give CI a role of its own: see `The least-privilege role` in rowcall's docs/safety.md";
        return findings.warn(TOPIC, &text, &[fix.to_owned()]);
    }
    let (mut schemas, mut fixes) = (BTreeSet::new(), BTreeSet::new());
    for Rights {
        schema,
        writes,
        creates,
        ..
    } in rights
    {
        if *writes {
            schemas.insert(schema);
            fixes.insert(format!(
                "revoke insert, update, delete, truncate on all tables in schema {schema} from {role};"
            ));
        }
        if *creates {
            schemas.insert(schema);
            fixes.insert(format!("revoke create on schema {schema} from {role};"));
        }
    }
    if schemas.is_empty() {
        let text = format!("{role} cannot write production or the sources");
        return findings.pass(TOPIC, &text);
    }
    let text = format!(
        "{role} can write in {}, by its own right or by one of `public` or of a role that it is in",
        names(&Vec::from_iter(schemas), 3)
    );
    findings.warn(TOPIC, &text, &Vec::from_iter(fixes));
}

fn examine_policies(rights: &[Rights], role: &str, findings: &mut Findings) {
    const TOPIC: &str = "rows";
    let hidden = rights.iter().filter(|it| it.misses_rows);
    let hidden: Vec<&String> = hidden.map(|it| &it.relation).collect();
    if hidden.is_empty() {
        return findings.pass(TOPIC, "no table's row-level security hides any");
    }
    let text = format!(
        "row-level security can hide rows of {}, and a test passes on rows that it does not see",
        names(&hidden, 3)
    );
    findings.fail_with(TOPIC, &text, &[format!("alter role {role} bypassrls;")]);
}
