//! From files and git to a scope: the base, profiles, packages, selection, changes and findings.

mod base;
mod changes;
mod files;
mod findings;
mod impacts;
mod packages;
mod profiles;
mod selection;
mod siblings;
mod soundness;
