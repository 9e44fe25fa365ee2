//! Every other warehouse, through the team's own dbt.
