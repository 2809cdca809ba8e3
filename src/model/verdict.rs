//! What `--triage` makes of a failure.

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A retry will not pass.
    Permanent,
    /// It is likely to pass in a while.
    Transient,
    Unknown,
}
