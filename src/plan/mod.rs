//! Where each relation lives, and which tests share a scan.
