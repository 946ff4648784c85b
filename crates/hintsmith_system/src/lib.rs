//! Paths, processes, signals, shared cache directories, and the files that git tracks.

pub mod cache;
pub mod foreground;
pub mod interrupt;
pub mod paths;
pub mod process_group;
pub mod work_tree;
