//! What a model promises about its columns.

use super::{Column, Kind, Node, quote_identifier};
use crate::data::Data;

impl Node {
    /// Whether it is a model whose contract is enforced.
    pub fn has_contract(&self) -> bool {
        matches!(self.kind, Kind::Model(_))
            && self
                .config
                .get("contract")
                .and_then(|contract| contract.get("enforced"))
                .is_some_and(Data::is_true)
    }

    /// Its model-level constraints, as written.
    pub fn constraints(&self) -> &[Data] {
        match &self.kind {
            Kind::Model(model) => &model.constraints,
            _ => &[],
        }
    }

    /// Each column's constraints, with the column, and then the model's own.
    pub fn all_constraints(&self) -> impl Iterator<Item = (&Data, Option<&Column>)> {
        let on_columns = self.columns.iter().flat_map(|column| {
            column
                .constraints
                .iter()
                .map(move |each| (each, Some(column)))
        });
        on_columns.chain(self.constraints().iter().map(|each| (each, None)))
    }
}

impl Column {
    /// Its name, quoted if its YAML says so.
    pub fn sql_name(&self) -> String {
        if self.quote {
            quote_identifier(&self.name)
        } else {
            self.name.clone()
        }
    }
}
