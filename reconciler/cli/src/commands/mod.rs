//! One module a command: its flags, its help, and what it does.

pub mod agent;
pub mod apel;
pub mod apply;
pub mod backtest;
pub mod backup;
pub mod collect;
pub mod completions;
pub mod demo;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod history;
pub mod import;
pub mod init;
pub mod man_pages;
pub mod migrate;
pub mod plan;
pub mod report;
pub mod rollback;
pub mod run;
pub mod schema;
pub mod snapshot;
pub mod status;
pub mod suspend;
pub mod usage;
pub mod validate;
