//! Matching text line by line, in bounded memory, however its bytes arrive.

mod clean;
mod decode;
mod lines;
mod pattern;

pub use lines::{Block, Line, Lines};
pub use pattern::Pattern;
