//! The macros that dbt itself calls to build or run a node. A project can replace any of them, and no rendered SQL
//! shows it. Scope asks which nodes a changed one affects, and the native builder which nodes it must leave to dbt.

use super::{Kind, Node};
use crate::data::Data;

const EVERY_RELATION: &str = "statement run_hooks apply_grants should_revoke persist_docs";
const REPLACING: &str = "load_cached_relation make_intermediate_relation make_backup_relation \
    make_relation_with_suffix rename_relation drop_relation_if_exists drop_relation get_drop_sql";
const TABLE: &str = "create_table_as create_indexes";
const VIEW: &str = "get_create_view_as_sql create_view_as drop_view";
const CONTRACT: &str = "get_assert_columns_equivalent assert_columns_equivalent get_empty_schema_sql format_columns \
    format_column get_column_schema_from_query get_empty_subquery_sql";
const CONSTRAINTS: &str = "get_table_columns_and_constraints table_columns_and_constraints get_select_subquery \
    get_column_names";
const GRANTS: &str = "get_grant_sql get_revoke_sql get_show_grant_sql get_dcl_statement_list call_dcl_statements \
    support_multiple_grantees_per_dcl_statement copy_grants";
const DOCS: &str =
    "alter_relation_comment alter_column_comment validate_doc_columns get_columns_in_relation";
const INCREMENTAL: &str =
    "should_full_refresh incremental_validate_on_schema_change make_temp_relation";
const MERGING: &str =
    "process_schema_changes get_columns_in_relation get_quoted_csv alter_column_type";
const SCHEMA_CHANGE: &str = "check_for_schema_changes diff_columns diff_column_data_types sync_column_schemas \
    alter_relation_add_remove_columns";
const APPEND: &str = "get_incremental_append_sql get_insert_into_sql";
const DELETE_INSERT: &str = "get_incremental_delete_insert_sql get_delete_insert_merge_sql";
const MERGE: &str = "get_incremental_merge_sql get_merge_sql get_merge_update_columns get_merge_unique_key_match equals";
const INSERT_OVERWRITE: &str =
    "get_incremental_insert_overwrite_sql get_insert_overwrite_merge_sql";
const MATERIALIZED_VIEW: &str = "materialized_view_setup materialized_view_teardown materialized_view_get_build_sql \
    materialized_view_execute_build_sql materialized_view_execute_no_op get_create_materialized_view_as_sql \
    refresh_materialized_view get_alter_materialized_view_as_sql get_materialized_view_configuration_changes \
    get_replace_sql get_create_sql get_rename_sql get_rename_materialized_view_sql drop_materialized_view \
    should_full_refresh";
const SEED: &str = "create_csv_table reset_csv_table load_csv_rows get_csv_sql get_batch_size get_binding_char \
    get_seed_column_quoted_csv truncate_relation create_indexes should_full_refresh";
const SNAPSHOT: &str = "get_or_create_relation strategy_dispatch build_snapshot_table build_snapshot_staging_table \
    snapshot_staging_table snapshot_merge_sql snapshot_hash_arguments snapshot_get_time current_timestamp \
    post_snapshot create_columns get_columns_in_relation make_temp_relation get_snapshot_table_column_names \
    get_dbt_valid_to_current check_time_data_types unique_key_fields unique_key_join_on unique_key_is_null \
    unique_key_is_not_null equals";
const CHECK_STRATEGY: &str =
    "snapshot_check_all_get_existing_columns get_true_sql get_columns_in_query";
const TEST: &str =
    "statement get_test_sql get_limit_subquery_sql get_limit_sql should_store_failures";
const STORED_FAILURES: &str = "get_create_sql get_create_table_as_sql create_table_as get_create_view_as_sql \
    create_view_as drop_relation";
const UNIT_TEST: &str = "statement get_unit_test_sql get_fixture_sql get_expected_sql format_row safe_cast \
    get_columns_for_unit_tests";

/// All that decides which of dbt's macros build a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BuildMethod<'a> {
    pub materialized: &'a str,
    /// An incremental model's or a snapshot's.
    strategy: &'a str,
    has_unique_key: bool,
    has_contract: bool,
    has_indexes: bool,
    has_grants: bool,
    persists_docs: bool,
    follows_schema: bool,
    stores_failures: bool,
}

impl<'a> BuildMethod<'a> {
    pub fn of(node: &'a Node) -> Self {
        let config = &node.config;
        let strategy = match node.kind {
            Kind::Snapshot => config.text("strategy"),
            _ => config.text("incremental_strategy"),
        };
        let is_set = |key| config.flag(key) == Some(true);
        let contract = config.get("contract").and_then(|it| it.get("enforced"));
        Self {
            materialized: match node.kind {
                Kind::UnitTest(_) => "unit",
                _ => node.materialized(),
            },
            strategy: strategy
                .filter(|name| !name.is_empty())
                .unwrap_or("default"),
            has_unique_key: is_set("unique_key"),
            has_contract: contract.is_some_and(Data::is_true),
            has_indexes: is_set("indexes"),
            has_grants: is_set("grants"),
            persists_docs: is_set("persist_docs"),
            follows_schema: config
                .text("on_schema_change")
                .is_some_and(|rule| rule != "ignore"),
            stores_failures: is_set("store_failures"),
        }
    }

    /// What dbt calls on PostgreSQL. `merges` is whether an incremental model also runs on its existing table.
    pub fn macros(self, merges: bool) -> Vec<String> {
        let mut groups = match self.materialized {
            "view" => vec![REPLACING, VIEW],
            "table" => vec![REPLACING, TABLE, "get_create_table_as_sql drop_table"],
            "incremental" => vec![
                REPLACING,
                TABLE,
                "get_create_table_as_sql drop_table",
                INCREMENTAL,
            ],
            "materialized_view" => vec![REPLACING, MATERIALIZED_VIEW],
            "seed" => vec![SEED],
            "snapshot" if self.strategy == "check" => vec![TABLE, SNAPSHOT, CHECK_STRATEGY],
            "snapshot" => vec![TABLE, SNAPSHOT],
            "test" if self.stores_failures => return names(&[TEST, STORED_FAILURES]),
            "test" => return names(&[TEST]),
            "unit" => return names(&[UNIT_TEST]),
            _ => return Vec::new(),
        };
        let merges = merges && self.materialized == "incremental";
        let optional = [
            (true, EVERY_RELATION),
            (self.has_contract, CONTRACT),
            (
                self.has_contract && self.materialized != "view",
                CONSTRAINTS,
            ),
            (self.has_indexes, "get_create_index_sql"),
            (self.has_grants, GRANTS),
            (self.persists_docs, DOCS),
            (merges, MERGING),
            (merges, self.strategy_macros()),
            (merges && self.follows_schema, SCHEMA_CHANGE),
        ];
        groups.extend(
            optional
                .into_iter()
                .filter(|(used, _)| *used)
                .map(|(_, group)| group),
        );
        let mut all = names(&groups);
        let strategy = self.strategy.replace('+', "_");
        if merges {
            all.push(format!("get_incremental_{strategy}_sql"));
        } else if self.materialized == "snapshot" {
            all.push(format!("snapshot_{strategy}_strategy"));
        }
        all
    }

    /// What dbt may call on any warehouse. Adapters build one strategy on another, each in its own way.
    pub fn possible_macros(self) -> Vec<String> {
        let mut all = self.macros(true);
        if self.materialized == "incremental" {
            all.extend(names(&[APPEND, DELETE_INSERT, MERGE, INSERT_OVERWRITE]));
        }
        all
    }

    fn strategy_macros(self) -> &'static str {
        match self.strategy {
            "default" if self.has_unique_key => DELETE_INSERT,
            "default" | "append" => APPEND,
            "delete+insert" => DELETE_INSERT,
            "merge" | "microbatch" => MERGE,
            "insert_overwrite" => INSERT_OVERWRITE,
            _ => "",
        }
    }
}

fn names(groups: &[&str]) -> Vec<String> {
    let names = groups.iter().flat_map(|group| group.split_whitespace());
    names.map(str::to_owned).collect()
}
