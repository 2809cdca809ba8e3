//! Matching text line by line, in bounded memory, however its bytes arrive.

mod awaited;
mod clean;
mod decode;
mod lines;
mod pattern;

pub use awaited::{Awaited, OpenLine};
pub use decode::Decoder;
pub use lines::{Block, Line, Lines};
pub use pattern::Pattern;
