//! Matching text line by line, in bounded memory, however its bytes arrive.

mod clean;
mod clues;
mod counter;
mod decode;
mod lines;
mod pattern;
mod search;
mod tail;

pub use clues::{Clue, clue_suffix};
pub use counter::{MatchCounter, OpenLine};
pub use decode::{Decoder, decode_document};
pub use lines::{Block, Line, Lines};
pub use pattern::{Pattern, PatternError, PatternWarning, Syntax};
pub use search::Search;
pub use tail::Tail;
