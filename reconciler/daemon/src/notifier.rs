//! Noticing changes to a policy directory at once. It is only a hint: polling covers what it misses.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fairsync_engine::source::{Source, is_policy_file};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use crate::Context;

pub struct Notifier {
    watcher: RecommendedWatcher,
    directory: PathBuf,
    watched: Vec<PathBuf>,
}

impl Notifier {
    pub fn new(source: &Source, context: &Arc<Context>) -> Option<Self> {
        let Source::Directory(directory) = source else { return None };
        let (context, own_names) = (context.clone(), directory.clone());
        let matters = move |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default();
            // Kubernetes swaps a link of this name to update a mounted ConfigMap.
            name == "..data"
                || is_policy_file(&name.to_string_lossy())
                || own_names.iter().any(|own| own == name)
        };
        let handler = move |event: notify::Result<Event>| match event {
            // Our own reading shows as access.
            Ok(event)
                if event.kind.is_access()
                    || !(event.need_rescan() || event.paths.iter().any(&matters)) => {}
            _ => context.nudge.notify_one(),
        };
        let watcher = notify::recommended_watcher(handler)
            .inspect_err(|error| tracing::warn!("the policy can only be polled: {error}"));
        Some(Self { watcher: watcher.ok()?, directory: directory.clone(), watched: Vec::new() })
    }

    /// A watch stays on a directory that was swapped away, so it is set again before each read:
    /// on where the path leads now, and on each place where it could be swapped.
    pub fn follow_links(&mut self) {
        let swappable =
            self.directory.ancestors().filter(|path| *path == self.directory || path.is_symlink());
        let places = swappable.filter_map(Path::parent).chain([&*self.directory]);
        let places: Vec<PathBuf> = places.filter_map(|path| path.canonicalize().ok()).collect();
        // Nothing is missed in between, because the read comes after.
        for path in std::mem::replace(&mut self.watched, places) {
            // A directory that is gone has lost its watch already.
            let _ = self.watcher.unwatch(&path);
        }
        for path in &self.watched {
            if let Err(error) = self.watcher.watch(path, RecursiveMode::NonRecursive) {
                tracing::debug!("cannot watch {}: {error}", path.display());
            }
        }
    }
}
