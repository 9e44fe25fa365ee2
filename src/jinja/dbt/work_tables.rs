//! The tables that a data test's macro makes for its own use, as Elementary's do in production's schema.
//!
//! They are not made. Each becomes a CTE in the queries that read it, so such a test needs no right to write, and
//! its SQL stands alone. If the macro does anything else with one, or never reads it, the statements that were held
//! back go to the database after all, where the guard judges them.

use rustc_hash::FxHashSet;

use super::ctes::{self, Cte};
use super::{Database, QueryResult};
use crate::error::Result;
use crate::project::quote_identifier;
use crate::sql::dialect::Postgres;
use crate::sql::{Token, rename_relations, statements, tokens};

#[derive(Default)]
pub struct WorkTables {
    /// Each after those that it reads.
    tables: Vec<WorkTable>,
    held_back: Vec<String>,
    /// The identifiers of the tables that some query has read.
    used: FxHashSet<String>,
    /// Set once the held-back statements have been sent. Nothing is held back after that.
    given_up: bool,
}

struct WorkTable {
    name: Name,
    /// Absent if the macro has only dropped it so far.
    query: Option<String>,
    columns: Vec<(String, String)>,
}

struct Name {
    written: String,
    /// The last part, as the catalog would hold it.
    identifier: String,
}

enum Statement<'a> {
    Drop(Name),
    Create(Name, &'a str),
    /// With the columns that it lists, and the inside of each row's brackets.
    Insert(Name, Vec<String>, Vec<&'a str>),
    Query,
    Other,
}

impl WorkTables {
    /// Runs a macro's SQL, or as much of it as is not about work tables.
    pub fn run(&mut self, sql: &str, database: &dyn Database) -> Result<QueryResult> {
        // The database is the one to say what is wrong with SQL that cannot be split.
        let parts = statements::split(sql).unwrap_or_default();
        let makes_table = parts
            .iter()
            .any(|part| matches!(read(part), Statement::Drop(_) | Statement::Create(..)));
        if self.given_up || parts.is_empty() || self.tables.is_empty() && !makes_table {
            return database.query(sql);
        }
        let mut result = QueryResult::default();
        for part in parts {
            result = self.run_statement(part, database)?;
        }
        Ok(result)
    }

    fn run_statement(&mut self, sql: &str, database: &dyn Database) -> Result<QueryResult> {
        let is_held_back = match read(sql) {
            _ if self.given_up => return database.query(sql),
            Statement::Query if self.note_reads(sql) => return database.query(&self.inline(sql)),
            Statement::Other if self.read_by(sql).is_empty() => return database.query(sql),
            Statement::Query | Statement::Other => false,
            Statement::Drop(name) => self.put(WorkTable {
                name,
                query: None,
                columns: Vec::new(),
            }),
            Statement::Create(name, query) => {
                let columns = self.describe(query, database)?;
                self.columns(&name.written).is_none()
                    && self.put(WorkTable {
                        name,
                        query: Some(query.to_owned()),
                        columns,
                    })
            }
            Statement::Insert(name, columns, rows) => self.insert(name, &columns, &rows),
        };
        if is_held_back {
            self.held_back.push(sql.to_owned());
            return Ok(QueryResult::default());
        }
        self.give_up(database)?;
        database.query(sql)
    }

    /// The test's SQL, with the work tables that it reads.
    pub fn finish(&mut self, sql: String, database: &dyn Database) -> Result<String> {
        if self.tables.is_empty() {
            return Ok(sql);
        }
        if !self.note_reads(&sql)
            || self
                .tables
                .iter()
                .any(|table| !self.used.contains(&table.name.identifier))
        {
            self.give_up(database)?;
        }
        Ok(self.inline(&sql))
    }

    /// False if the query reads a table that has been dropped.
    fn note_reads(&mut self, sql: &str) -> bool {
        let read = self.read_by(sql);
        let all_stand = read.iter().all(|table| table.query.is_some());
        let identifiers: Vec<_> = read
            .iter()
            .map(|table| table.name.identifier.clone())
            .collect();
        self.used.extend(identifiers);
        all_stand
    }

    /// The names and types of a work table's columns, if `relation` names one.
    pub fn columns(&self, relation: &str) -> Option<&[(String, String)]> {
        let table = self
            .tables
            .iter()
            .find(|table| table.name.written == relation)?;
        table.query.as_ref().map(|_| &table.columns[..])
    }

    fn describe(&self, query: &str, database: &dyn Database) -> Result<Vec<(String, String)>> {
        let described = self.inline(&format!("select * from (\n{query}\n) described limit 0"));
        Ok(database.query(&described)?.columns)
    }

    /// Adds or replaces a table, unless another has been made from what it replaces.
    fn put(&mut self, table: WorkTable) -> bool {
        let identifier = &table.name.identifier;
        let clashes = self.tables.iter().any(|other| {
            let is_namesake =
                other.name.identifier == *identifier && other.name.written != table.name.written;
            is_namesake
                || other
                    .query
                    .as_ref()
                    .is_some_and(|query| mentions(query, identifier))
        });
        if clashes {
            return false;
        }
        self.tables
            .retain(|other| other.name.identifier != *identifier);
        self.tables.push(table);
        true
    }

    fn insert(&mut self, name: Name, listed: &[String], rows: &[&str]) -> bool {
        let Some(WorkTable {
            query: Some(before),
            columns,
            ..
        }) = self
            .tables
            .iter()
            .find(|table| table.name.written == name.written)
        else {
            return false;
        };
        if !listed.is_empty() && !listed.iter().eq(columns.iter().map(|(name, _)| name)) {
            return false;
        }
        // A row that is selected, unlike one in `values`, takes its types from the table.
        let mut query = format!("select * from (\n{before}\n) earlier");
        for row in rows {
            query += &format!("\nunion all select {row}");
        }
        self.put(WorkTable {
            name,
            query: Some(query),
            columns: columns.clone(),
        })
    }

    /// The tables that `sql` reads, directly or not, in their order.
    fn read_by(&self, sql: &str) -> Vec<&WorkTable> {
        let mut readers = vec![sql];
        let mut read = Vec::new();
        for table in self.tables.iter().rev() {
            if readers
                .iter()
                .any(|reader| mentions(reader, &table.name.identifier))
            {
                readers.extend(table.query.as_deref());
                read.insert(0, table);
            }
        }
        read
    }

    fn inline(&self, sql: &str) -> String {
        let mut renames = Vec::new();
        let mut ctes: Vec<Cte> = Vec::new();
        for table in self.read_by(sql) {
            let Some(query) = &table.query else { continue };
            let cte = quote_identifier(&table.name.identifier);
            ctes.push((cte.clone(), rename_relations(&Postgres, query, &renames)));
            renames.push((table.name.written.clone(), cte));
        }
        ctes::inject(rename_relations(&Postgres, sql, &renames), &ctes)
    }

    fn give_up(&mut self, database: &dyn Database) -> Result<()> {
        self.given_up = true;
        self.tables.clear();
        for statement in std::mem::take(&mut self.held_back) {
            database.query(&statement)?;
        }
        Ok(())
    }
}

fn mentions(sql: &str, identifier: &str) -> bool {
    let tokens = tokens(sql).unwrap_or_default();
    tokens
        .iter()
        .any(|token| token.name().as_deref() == Some(identifier))
}

fn read(sql: &str) -> Statement<'_> {
    let tokens = tokens(sql).unwrap_or_default();
    let statement = match &tokens[..] {
        [first, ..] if first.is_any(&["select", "with", "values", "table", "("]) => {
            Some(Statement::Query)
        }
        [first, rest @ ..] if first.is("drop") => read_drop(sql, rest),
        [first, rest @ ..] if first.is("create") => read_create(sql, rest),
        [first, rest @ ..] if first.is("insert") => read_insert(sql, rest),
        _ => None,
    };
    statement.unwrap_or(Statement::Other)
}

fn read_drop<'a>(sql: &'a str, tokens: &[Token]) -> Option<Statement<'a>> {
    let (name, rest) = read_name(sql, after(tokens, &["table", "if", "exists"])?)?;
    rest.iter()
        .all(|token| token.is("cascade"))
        .then_some(Statement::Drop(name))
}

fn read_create<'a>(sql: &'a str, tokens: &[Token]) -> Option<Statement<'a>> {
    let start = tokens
        .iter()
        .position(|token| !token.is_any(&["temporary", "temp", "unlogged"]))?;
    let (name, rest) = read_name(sql, after(&tokens[start..], &["table"])?)?;
    let query = after(rest, &["as"])?;
    // `with no data` belongs to the statement, and not to its query.
    let is_only_query =
        !matches!(query, [.., with, data] if with.is_any(&["with", "no"]) && data.is("data"));
    is_only_query.then_some(Statement::Create(name, &sql[query.first()?.start..]))
}

fn read_insert<'a>(sql: &'a str, tokens: &[Token]) -> Option<Statement<'a>> {
    let (name, mut rest) = read_name(sql, after(tokens, &["into"])?)?;
    let mut columns = Vec::new();
    if let Some((listed, following)) = bracketed(rest) {
        columns.extend(listed.iter().filter_map(Token::name));
        rest = following;
    }
    let mut rows = Vec::new();
    rest = after(rest, &["values"])?;
    loop {
        let (row, following) = bracketed(rest)?;
        rows.push(&sql[row.first()?.start..row.last()?.end()]);
        if following.is_empty() {
            return Some(Statement::Insert(name, columns, rows));
        }
        rest = after(following, &[","])?;
    }
}

/// The name with which `tokens` start, and what follows it.
fn read_name<'t, 's>(sql: &str, tokens: &'t [Token<'s>]) -> Option<(Name, &'t [Token<'s>])> {
    let mut last = 0;
    while tokens.get(last + 1).is_some_and(|token| token.is(".")) {
        last += 2;
    }
    let name = Name {
        identifier: tokens.get(last)?.name()?,
        written: sql[tokens[0].start..tokens[last].end()].to_owned(),
    };
    Some((name, &tokens[last + 1..]))
}

/// What follows `words`, if `tokens` start with them.
fn after<'t, 's>(tokens: &'t [Token<'s>], words: &[&str]) -> Option<&'t [Token<'s>]> {
    let (start, rest) = tokens.split_at_checked(words.len())?;
    start
        .iter()
        .zip(words)
        .all(|(token, word)| token.is(word))
        .then_some(rest)
}

/// What is inside the brackets with which `tokens` start, and what follows them.
fn bracketed<'t, 's>(tokens: &'t [Token<'s>]) -> Option<(&'t [Token<'s>], &'t [Token<'s>])> {
    let inside = after(tokens, &["("])?;
    let mut depth = 1;
    for (index, token) in inside.iter().enumerate() {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth == 0 {
            return Some((&inside[..index], &inside[index + 1..]));
        }
    }
    None
}
