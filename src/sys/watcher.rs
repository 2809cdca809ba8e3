//! File events, sorted by who asked. They are only hints to look: where the system has none to give, or
//! has run out, watching does nothing.

use std::ffi::OsStr;

/// What to watch a path for.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Sight<'a> {
    /// This entry of a folder comes, goes or changes its attributes.
    Entry(&'a OsStr),
    /// Any entry of a folder does.
    Entries,
    /// That, or the file or any file in the folder is written to.
    Contents,
}

pub use platform::Watcher;

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::{BTreeSet, HashMap};
    use std::ffi::OsString;
    use std::path::Path;

    use nix::libc;
    use nix::poll::PollFd;
    use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};

    use super::Sight;
    use crate::sys::io::readable;

    /// Owners by the entry that they care about. `None` is every entry.
    type Owners = HashMap<Option<OsString>, BTreeSet<usize>>;

    #[derive(Default)]
    pub struct Watcher {
        inotify: Option<Inotify>,
        watches: HashMap<WatchDescriptor, Owners>,
    }

    impl Watcher {
        /// Tells whether the watch is in place.
        pub fn add(&mut self, owner: usize, path: &Path, sight: Sight) -> bool {
            if self.inotify.is_none() {
                self.inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok();
            }
            // Another owner may want more of the same path.
            let adding = Flags::from_bits_retain(libc::IN_MASK_ADD);
            let entries =
                adding | Flags::IN_CREATE | Flags::IN_DELETE | Flags::IN_MOVE | Flags::IN_ATTRIB;
            let (flags, name) = match sight {
                Sight::Entry(name) => (entries, Some(name.to_owned())),
                Sight::Entries => (entries, None),
                Sight::Contents => (entries | Flags::IN_MODIFY | Flags::IN_CLOSE_WRITE, None),
            };
            let Some(Ok(watch)) = self
                .inotify
                .as_ref()
                .map(|inotify| inotify.add_watch(path, flags))
            else {
                return false;
            };
            self.watches
                .entry(watch)
                .or_default()
                .entry(name)
                .or_default()
                .insert(owner);
            true
        }

        pub fn interest(&self) -> Option<PollFd<'_>> {
            self.inotify.as_ref().map(readable)
        }

        /// The owners of the events so far. `None` if there was no event at all.
        pub fn take(&mut self) -> Option<BTreeSet<usize>> {
            let (inotify, mut stirred) = (self.inotify.as_ref()?, None);
            // Enough for a full queue, yet bounded: a storm may refill it as fast as we read.
            for event in std::iter::from_fn(|| inotify.read_events().ok())
                .take(256)
                .flatten()
            {
                let stirred = stirred.get_or_insert_with(BTreeSet::new);
                if event.mask.contains(Flags::IN_Q_OVERFLOW) {
                    stirred.extend(self.watches.values().flat_map(Owners::values).flatten());
                }
                let Some(owners) = self.watches.get(&event.wd) else {
                    continue;
                };
                match event.name {
                    None => stirred.extend(owners.values().flatten()),
                    name => stirred.extend(
                        [name, None]
                            .iter()
                            .filter_map(|name| owners.get(name))
                            .flatten(),
                    ),
                }
                if event.mask.contains(Flags::IN_IGNORED) {
                    self.watches.remove(&event.wd);
                }
            }
            stirred
        }
    }

    impl Drop for Watcher {
        /// Closing with live watches makes the kernel wait some milliseconds for them.
        fn drop(&mut self) {
            for (inotify, &watch) in self.inotify.iter().cycle().zip(self.watches.keys()) {
                let _ = inotify.rm_watch(watch);
            }
            // It frees them in the background. A close that overtakes that waits as long, about every other time.
            if !self.watches.is_empty() {
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::collections::BTreeSet;
    use std::path::Path;

    use nix::poll::PollFd;

    use super::Sight;

    #[derive(Default)]
    pub struct Watcher {}

    impl Watcher {
        pub fn add(&mut self, _: usize, _: &Path, _: Sight) -> bool {
            false
        }

        pub fn interest(&self) -> Option<PollFd<'_>> {
            None
        }

        pub fn take(&mut self) -> Option<BTreeSet<usize>> {
            None
        }
    }
}
