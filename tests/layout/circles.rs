//! No files of a crate import each other in a circle. A file may use what the modules above it
//! define, since a folder's `mod.rs` holds what its files share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// A path from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct File {
    /// What each `use` brings in, by the name that it has here.
    imports: BTreeMap<String, Name>,
    mentions: Vec<Name>,
}

impl File {
    fn import(&mut self, tree: &UseTree, prefix: &[String]) {
        let below = |step: &syn::Ident| [prefix, &[step.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(path) => return self.import(&path.tree, &below(&path.ident)),
            UseTree::Group(all) => {
                return all.items.iter().for_each(|one| self.import(one, prefix));
            }
            UseTree::Glob(_) => return self.mentions.push(prefix.to_vec()),
            UseTree::Name(name) => (&name.ident, below(&name.ident)),
            UseTree::Rename(name) => (&name.rename, below(&name.ident)),
        };
        self.mentions.push(path.clone());
        self.imports.insert(name.to_string(), path);
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(import) => self.import(&import.tree, &[]),
            // The only modules within files are those of tests.
            Item::Mod(_) => {}
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.mentions.push(path.segments.iter().map(|step| step.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Name, File>);

impl Crate {
    fn add(&mut self, module: Name, text: &str) {
        self.0.entry(module).or_default().visit_file(&syn::parse_file(text).unwrap());
    }

    fn add_directory(&mut self, directory: &Path, module: &[String]) {
        for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let is_own = ["lib", "main", "mod"].contains(&&*stem);
            let name = if is_own { module.to_vec() } else { [module, &[stem]].concat() };
            if path.is_dir() {
                self.add_directory(&path, &name);
            } else if path.extension().is_some_and(|ending| ending == "rs") {
                self.add(name, &std::fs::read_to_string(path).unwrap());
            }
        }
    }

    /// The module that defines what `path` names, as seen from `module`. Re-exports are followed.
    fn home(&self, module: &[String], path: &[String]) -> Name {
        let Some((step, rest)) = path.split_first() else { return module.to_vec() };
        let child = [module, &path[..1]].concat();
        match step.as_str() {
            "crate" => self.home(&[], rest),
            "super" => self.home(&module[..module.len() - 1], rest),
            "self" => self.home(module, rest),
            _ if self.0.contains_key(&child) => self.home(&child, rest),
            _ => match self.0.get(module).and_then(|file| file.imports.get(step)) {
                Some(import) if import[0] != *step => self.home(module, &[import, rest].concat()),
                _ => module.to_vec(),
            },
        }
    }

    /// The imports that lie on a circle, or between two.
    fn entangled(&self) -> Vec<String> {
        let used = |(module, file): (&Name, &File)| {
            let homes = file.mentions.iter().map(|path| self.home(module, path));
            (module.clone(), homes.filter(|home| !module.starts_with(home)).collect())
        };
        let mut uses: BTreeMap<Name, BTreeSet<Name>> = self.0.iter().map(used).collect();
        let is_an_end = |module: &&Name, uses: &BTreeMap<Name, BTreeSet<Name>>| {
            !uses[*module].iter().any(|other| uses.contains_key(other))
                || !uses.values().any(|used| used.contains(*module))
        };
        while let Some(end) = uses.keys().find(|module| is_an_end(module, &uses)).cloned() {
            uses.remove(&end);
        }
        let steps = uses.iter().flat_map(|(from, used)| used.iter().map(move |to| (from, to)));
        let within = steps.filter(|(_, to)| uses.contains_key(*to));
        within.map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::"))).collect()
    }
}

#[test]
fn no_files_import_each_other() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let crates = repository.join("reconciler").read_dir().unwrap().map(|it| it.unwrap().path());
    let mut circles = BTreeMap::new();
    for directory in crates.chain([repository.join("collectors")]) {
        let mut code = Crate::default();
        code.add_directory(&directory.join("src"), &[]);
        circles.insert(directory.file_name().unwrap().to_owned(), code.entangled());
    }
    circles.retain(|_, files| !files.is_empty());
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let mut code = Crate::default();
    code.add(Vec::new(), "pub use b::B; pub struct Shared;");
    code.add(vec!["a".into()], "use crate::{B, Shared};");
    code.add(vec!["c".into()], "use super::a::A;");
    code.add(vec!["b".into()], "fn f(_: crate::Shared) {}");
    assert_eq!(code.entangled(), [""; 0]);
    code.add(vec!["b".into()], "fn g(_: crate::a::A) {}");
    assert_eq!(code.entangled(), ["a uses b", "b uses a"]);
}
