//! The columns of a query or table, as far as SQL shows them, each with its origins.

use std::collections::BTreeSet;
use std::rc::Rc;

/// A table as SQL names it: `schema.name` or `name`, in lower case.
pub type TableName = Rc<str>;
pub type Origins = BTreeSet<Origin>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A name that the value had on the way: an alias or a JSON key.
    Name(String),
    Column(TableName, String),
    /// Some column of the table.
    Somewhere(TableName),
    /// Its columns together, or one of them under a name that tells nothing.
    Row(TableName),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    /// In order. The name is empty where the warehouse makes one up.
    pub named: Vec<(String, Origins)>,
    /// Tables whose columns, whatever they are, pass through by `*`.
    pub starred: BTreeSet<TableName>,
    /// What any column that is not named may hold.
    pub others: Origins,
}

impl Columns {
    pub fn of_table(path: &[String]) -> Self {
        let name = path[path.len().saturating_sub(2)..].join(".");
        Self {
            starred: [name.into()].into(),
            ..Self::default()
        }
    }

    /// The result of a function or a `values` list.
    pub fn computed(others: Origins) -> Self {
        Self {
            others,
            ..Self::default()
        }
    }

    pub fn names(&self, column: &str) -> bool {
        self.named.iter().any(|(name, _)| name == column)
    }

    pub fn read(&self, column: &str) -> Origins {
        let wanted = if self.names(column) { column } else { "" };
        let named = self
            .named
            .iter()
            .filter(|(name, _)| name == wanted)
            .flat_map(|(_, origins)| origins);
        let others = self.others.iter().filter(|_| wanted.is_empty());
        let starred = self
            .starred
            .iter()
            .map(|table| Origin::Column(table.clone(), column.to_owned()));
        named.chain(others).cloned().chain(starred).collect()
    }

    pub fn whole_row(&self) -> Origins {
        self.everything(Origin::Row)
    }

    fn everything(&self, of_table: fn(TableName) -> Origin) -> Origins {
        let named = self.named.iter().flat_map(|(_, origins)| origins);
        named
            .chain(&self.others)
            .cloned()
            .chain(self.starred.iter().cloned().map(of_table))
            .collect()
    }

    /// Whether the place of each column is known.
    fn is_listed(&self) -> bool {
        self.starred.is_empty() && self.others.is_empty()
    }

    /// Notes that these are also the columns of `table`, whose name and marks then count.
    pub fn pass_through(&mut self, table: TableName) {
        for (name, origins) in &mut self.named {
            origins.insert(Origin::Column(table.clone(), name.clone()));
        }
        if !self.is_listed() {
            self.starred.insert(table);
        }
    }

    /// Adds the columns of a `*`.
    pub fn append(&mut self, other: &Self) {
        self.named.extend(other.named.iter().cloned());
        self.starred.extend(other.starred.iter().cloned());
        self.others.extend(other.others.iter().cloned());
    }

    /// Adds the rows of a `union`, which pairs columns by place or, in some warehouses, by name.
    pub fn union(&mut self, other: &Self) {
        let aligned =
            self.named.len() == other.named.len() && self.is_listed() == other.is_listed();
        if aligned {
            for ((name, origins), (_, theirs)) in self.named.iter_mut().zip(&other.named) {
                origins.extend(theirs.iter().cloned());
                origins.extend(if other.names(name) && !name.is_empty() {
                    other.read(name)
                } else {
                    Origins::new()
                });
            }
            self.starred.extend(other.starred.iter().cloned());
            self.others.extend(other.others.iter().cloned());
            return;
        }
        let anything = other.everything(Origin::Somewhere);
        for (name, origins) in &mut self.named {
            origins.extend(anything.iter().cloned().chain(other.read(name)));
        }
        if !self.is_listed() || self.named.is_empty() {
            self.others.extend(anything);
        }
    }

    /// Under an alias such as `t (a, b)`.
    pub fn renamed(mut self, names: Vec<String>) -> Self {
        let unplaced =
            (!self.is_listed() || self.named.len() < names.len()).then(|| self.whole_row());
        for (at, name) in names.into_iter().enumerate() {
            let alias = Origin::Name(name.clone());
            match &unplaced {
                Some(anything) => self
                    .named
                    .push((name, anything.iter().cloned().chain([alias]).collect())),
                None => {
                    self.named[at].0 = name;
                    self.named[at].1.insert(alias);
                }
            }
        }
        self
    }
}
