//! Matching text line by line, in bounded memory, however its bytes arrive.

mod awaited;
mod clean;
mod clues;
mod decode;
mod lines;
mod pattern;
mod search;

pub use awaited::{Awaited, OpenLine};
pub use clues::{Clue, aside};
pub use decode::{Decoder, decode_document};
pub use lines::{Block, Line, Lines};
pub use pattern::{Doubt, Pattern, Refusal, Syntax};
pub use search::Search;
