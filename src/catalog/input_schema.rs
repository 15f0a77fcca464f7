//! A tool's input schema, which a source may leave unmade until somebody looks at it.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;

type Later = LazyLock<Bytes, Box<dyn FnOnce() -> Bytes + Send>>;

#[derive(Clone, Debug)]
pub enum InputSchema {
    /// Empty if the tool has none.
    Given(Bytes),
    /// With the version of all that it is made from.
    Later(u64, Arc<Later>),
}

impl Default for InputSchema {
    fn default() -> InputSchema {
        InputSchema::Given(Bytes::new())
    }
}

impl InputSchema {
    pub fn bytes(&self) -> &Bytes {
        match self {
            InputSchema::Given(bytes) => bytes,
            InputSchema::Later(_, later) => later,
        }
    }
}

impl std::ops::Deref for InputSchema {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

/// For two listings of one tool. If their source is the same, neither need be made.
impl PartialEq for InputSchema {
    fn eq(&self, other: &InputSchema) -> bool {
        matches!((self, other), (InputSchema::Later(one, _), InputSchema::Later(another, _)) if one == another)
            || self.bytes() == other.bytes()
    }
}
