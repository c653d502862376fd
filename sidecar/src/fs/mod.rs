//! The only door to the files of a machine, an image or a package: roots, the trees below them, and what a file is.

pub mod disk;
pub mod identify;
pub mod memo;
pub mod node;
pub mod root;
pub mod tree;
