//! Renders of small projects, without a database.
