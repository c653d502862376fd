//! What a person reads of an audit, apart from its findings.

use super::Block;
use crate::report::audit::Audit;

pub fn blocks(_audit: &Audit, _verbose: bool) -> Vec<Block> {
    Vec::new()
}
