pub mod duration;
pub mod values;
