//! What the checks of one group share while they are made. It is made once, since a file that an
//! option names may be a pipe, and only if some check asks for it.

use std::cell::Cell;
#[cfg(feature = "http")]
use std::cell::OnceCell;

use anyhow::Result;
use clap::{ArgMatches, FromArgMatches};

use super::Settings;
#[cfg(feature = "http")]
use super::{http, kind::is_given, tls};

pub(super) struct Group<'a> {
    pub matches: &'a ArgMatches,
    pub settings: &'a Settings,
    heeds_tls: Cell<bool>,
    #[cfg(feature = "http")]
    tls: OnceCell<tls::Choices>,
    #[cfg(feature = "http")]
    http: OnceCell<http::Maker>,
}

impl<'a> Group<'a> {
    pub fn new(matches: &'a ArgMatches, settings: &'a Settings) -> Self {
        Self {
            matches,
            settings,
            heeds_tls: Cell::new(false),
            #[cfg(feature = "http")]
            tls: OnceCell::new(),
            #[cfg(feature = "http")]
            http: OnceCell::new(),
        }
    }

    pub fn options<T: FromArgMatches>(&self) -> Result<T> {
        Ok(T::from_arg_matches(self.matches)?)
    }

    /// Whether some check has asked for the options of TLS.
    pub fn heeds_tls(&self) -> bool {
        self.heeds_tls.get()
    }

    #[cfg(not(feature = "http"))]
    pub fn warning(&self) -> Option<String> {
        None
    }
}

#[cfg(feature = "http")]
impl Group<'_> {
    /// Comes before the checks, so that a fault in an option is not blamed on the first to use it.
    pub fn read_shared_options(&self) -> Result<()> {
        let any_given = |ids: &[&str]| ids.iter().any(|id| is_given(self.matches, id));
        if any_given(&tls::OPTIONS) {
            self.read_tls()?;
        }
        if any_given(http::ENTRY.modifiers) {
            self.http()?;
        }
        Ok(())
    }

    pub fn tls(&self) -> Result<&tls::Choices> {
        self.heeds_tls.set(true);
        self.read_tls()
    }

    fn read_tls(&self) -> Result<&tls::Choices> {
        once(&self.tls, || {
            tls::Choices::new(self.options()?, self.settings)
        })
    }

    pub fn http(&self) -> Result<&http::Maker> {
        once(&self.http, || http::Maker::new(self))
    }

    pub fn warning(&self) -> Option<String> {
        self.http.get()?.warning()
    }
}

#[cfg(feature = "http")]
fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
