//! The part of a tree that a walk has to go through.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Bound::{Included, Unbounded};
use std::path::{Path, PathBuf};

/// With more places than this, a walk through everything is no slower, and needs no list.
const MOST_PLACES: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scope {
    Everywhere,
    /// These paths, and all that is below them.
    Places(BTreeSet<PathBuf>),
}

impl Scope {
    pub(super) const NOWHERE: Self = Self::Places(BTreeSet::new());

    pub(super) fn add(&mut self, path: &Path) {
        if self.covers(path) {
            return;
        }
        match self {
            Self::Places(places) if places.len() < MOST_PLACES => {
                places.insert(path.to_owned());
            }
            _ => *self = Self::Everywhere,
        }
    }

    pub(super) fn extend(&mut self, paths: &BTreeSet<PathBuf>) {
        paths.iter().for_each(|path| self.add(path));
    }

    /// Whether `path` is in the scope, with all that is below it.
    pub(super) fn covers(&self, path: &Path) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Places(places) => path.ancestors().any(|above| places.contains(above)),
        }
    }

    /// Whether `path` is in the scope, or on the way to something that is.
    pub(super) fn reaches(&self, path: &Path) -> bool {
        self.covers(path) || self.places_below(path).next().is_some()
    }

    /// The entries of a `folder` that is not covered, through which the way to some place goes.
    pub(super) fn entries_of<'a>(&'a self, folder: &'a Path) -> BTreeSet<&'a OsStr> {
        let places = self.places_below(folder);
        places.filter_map(|rest| rest.iter().next()).collect()
    }

    /// Each place at or below `folder`, as a path from there.
    fn places_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let places = match self {
            Self::Everywhere => None,
            // Paths sort by their components, so those below a folder follow it.
            Self::Places(places) => Some(places.range::<Path, _>((Included(folder), Unbounded))),
        };
        let places = places.into_iter().flatten();
        places.map_while(move |place| place.strip_prefix(folder).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(places: &[&str]) -> Scope {
        let mut scope = Scope::NOWHERE;
        places.iter().for_each(|place| scope.add(place.as_ref()));
        scope
    }

    #[test]
    fn a_place_covers_what_is_below_it_and_is_reached_through_what_is_above() {
        let scope = scope(&["./a/b"]);
        let relation = |path: &str| (scope.covers(path.as_ref()), scope.reaches(path.as_ref()));
        assert_eq!(relation("./a/b/c"), (true, true));
        assert_eq!(relation("./a"), (false, true));
        assert_eq!(relation("./a/bc"), (false, false));
    }

    #[test]
    fn a_folder_gives_each_entry_on_the_way_once() {
        let scope = scope(&["./a/x/1", "./a/x/2", "./a/y", "./a-b/z", "./b"]);
        let entries = Vec::from_iter(scope.entries_of("./a".as_ref()));
        assert_eq!(entries, ["x", "y"]);
    }

    #[test]
    fn too_many_places_become_everywhere() {
        let mut scope = Scope::NOWHERE;
        (0..=MOST_PLACES).for_each(|number| scope.add(number.to_string().as_ref()));
        assert_eq!(scope, Scope::Everywhere);
    }
}
