//! The adapter methods that templates can call, by what each can write. Some use a cloud's API and send no SQL.

use super::reader::Name;
use super::{Guard, Ruling};

/// They work in memory, read, or change relations only by SQL that is ruled on when it is sent.
const HARMLESS: &str = "
    already_exists assert_valid_snapshot_target_given_strategy behavior build_catalog_relation cache_added
    cache_dropped cache_renamed check_schema_exists commit convert_type dispatch expand_target_column_types
    get_catalog get_catalog_by_relations get_catalog_integration get_columns_in_relation get_columns_in_table
    get_hard_deletes_behavior get_incremental_strategy_macro get_missing_columns get_partitions_metadata
    get_pseudocolumns_for_relation get_relation list_relations_without_caching list_schemas parse_index quote
    quote_as_configured quote_seed_column render_raw_columns_constraints render_raw_model_constraints
    standardize_grants_dict type valid_incremental_strategies valid_snapshot_target verify_database

    describe_dynamic_table describe_interactive_table normalize_show_objects_result

    add_time_ingestion_partition_column describe_relation get_bq_table get_common_options get_dataset_location
    get_table_options get_table_ref_from_relation get_view_options is_replaceable nest_column_data_types
    parse_partition_by

    clean_sql compare_dbr_version compute_external_path generate_unique_temporary_table_suffix
    get_behavior_flag_no_warn get_column_tags_from_model get_config_from_model get_persist_doc_columns
    get_relation_config get_relations_without_caching has_dbr_capability is_cluster is_uniform
    parse_columns_and_constraints redact_credentials resolve_file_format update_tblproperties_for_iceberg
    update_tblproperties_for_uniform_iceberg yaml_quote_backtick_values

    build_catalog_from_show_tables_and_svv_columns combine_show_tables_and_function_relations drop_without_cascade
    transform_show_tables_for_list_relations use_grants_extended use_show_apis

    batch_id_for_model catalog_rebuilds_indexes_on_alter catalog_supports_drop_cascade catalog_supports_foreign_keys
    catalog_supports_native_partitioned_by catalog_supports_rename catalog_supports_transactions
    convert_datetimes_to_strs disable_transactions ensure_transaction escape_sql_string existing_key_constraint_types
    external_csv_null_string external_csv_read_defaults external_csv_read_names external_read_location external_root
    external_write_options foreign_key_dependents get_binding_char get_seed_file_path get_temp_relation_path
    is_ducklake is_motherduck location_exists use_ducklake_table_workarounds uses_remote_temp_schema warn_once

    calculate_incremental_strategy can_exchange check_incremental_schema_changes clickhouse_db_engine_clause
    filter_settings_by_engine format_columns get_ch_database get_clickhouse_cluster_name
    get_clickhouse_local_db_prefix get_clickhouse_local_suffix get_credentials get_csv_data get_model_query_settings
    get_model_settings is_at_or_after_version is_before_version s3source_clause should_on_cluster
    supports_atomic_exchange validate_incremental_strategy

    format_one_partition_key format_partition_keys format_value_for_partition generate_s3_location get_glue_table
    get_glue_table_location get_glue_table_type is_list is_s3_tables_database is_work_group_output_location_enforced
    murmur3_hash";

type Relation = (Option<String>, Option<String>);

pub fn rule(guard: &Guard, method: &str, relations: &[Relation], texts: &[String]) -> Ruling {
    let first_text = texts.first().map_or("", String::as_str);
    match method {
        // Their SQL is ruled on when it is sent.
        "execute" | "add_query" | "get_column_schema_from_query" | "get_columns_in_select_sql" => {
            Ruling::Send
        }
        // These take a cursor of their own.
        "run_query_with_partitions_limit_catching"
        | "run_operation_with_potential_multiple_runs"
        | "run_sql_for_tests" => guard.statement(first_text),

        // A temporary relation has no schema. Only SQL can reach one, and that is ruled on when it is sent.
        "drop_relation" | "truncate_relation" | "rename_relation"
            if !relations.is_empty() && relations.iter().all(|(schema, _)| schema.is_none()) =>
        {
            Ruling::Send
        }
        "drop_relation"
        | "truncate_relation"
        | "rename_relation"
        | "create_schema"
        | "drop_schema"
        | "update_columns"
        | "alter_table_add_columns"
        | "alter_table_add_remove_columns"
        | "sync_struct_columns"
        | "sync_row_columns"
        | "clean_up_table"
        | "clean_up_partitions"
        | "delete_from_glue_catalog"
        | "expire_glue_table_versions"
        | "swap_table" => all_in_scratch(guard, relations),
        // All but the last are its sources.
        "copy_table" => all_in_scratch(guard, &relations[relations.len().saturating_sub(1)..]),

        "drop_glue_database" => schema_in_scratch(guard, texts.first()),
        "load_dataframe" | "update_table_description" => schema_in_scratch(guard, texts.get(1)),
        "upload_file" => schema_in_scratch(guard, texts.get(2)),
        "delete_from_s3" if guard.is_scratch_path(first_text) => Ruling::Send,
        // The files are named after the schema, unless an `external_location` follows the naming.
        "upload_seed_to_s3"
            if texts
                .last()
                .is_some_and(|it| it.starts_with("schema_table")) =>
        {
            all_in_scratch(guard, relations)
        }
        "delete_from_s3" | "upload_seed_to_s3" => Ruling::Refuse("files in S3".into()),

        "add_lf_tags"
        | "add_lf_tags_to_database"
        | "apply_lf_grants"
        | "persist_docs_to_glue"
        | "persist_starburst_docs" => Ruling::Skip,
        "grant_access_to" => Ruling::Refuse("another dataset's access list".into()),

        _ if HARMLESS.split_whitespace().any(|name| name == method) => Ruling::Send,
        _ => Ruling::Refuse(format!("whatever `adapter.{method}` reaches")),
    }
}

fn all_in_scratch(guard: &Guard, relations: &[Relation]) -> Ruling {
    if relations.is_empty() {
        return Ruling::Refuse("a target that is not a relation".into());
    }
    for (schema, identifier) in relations {
        match (schema, identifier) {
            (Some(schema), _) if (guard.may_write)(schema) => {}
            (_, None) => return schema_in_scratch(guard, schema.as_ref()),
            (_, Some(identifier)) => {
                let name = Name {
                    schema: schema.clone(),
                    identifier: identifier.clone(),
                };
                return Ruling::Refuse(name.to_string());
            }
        }
    }
    Ruling::Send
}

fn schema_in_scratch(guard: &Guard, schema: Option<&String>) -> Ruling {
    match schema {
        Some(schema) if (guard.may_write)(schema) => Ruling::Send,
        Some(schema) => Ruling::Refuse(format!("the schema `{schema}`")),
        None => Ruling::Refuse("a schema that is not named".into()),
    }
}
