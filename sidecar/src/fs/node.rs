//! What `lstat` says of one path.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeKind {
    File,
    Dir,
    Link(String),
    Device,
    Other,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    pub mode: u32,
    pub gid: u32,
}
