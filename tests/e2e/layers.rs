//! The direction of the daemon's imports, as `docs/architecture.md` gives it.

use std::fs;
use std::path::{Path, PathBuf};

use agentwire_harness::repository;

/// Each module's layer, by its name, from the top.
fn layers() -> Vec<(String, String)> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|it| !it.starts_with("| Layer |")).skip(2);
    let rows = table.take_while(|it| !it.is_empty()).map(|it| Vec::from_iter(it.split('|')));
    let modules = |cells: Vec<&str>| {
        let names = cells[2].split('`').skip(1).step_by(2);
        Vec::from_iter(names.map(|name| (name.to_owned(), cells[1].trim().to_owned())))
    };
    rows.flat_map(modules).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|it| *it == "rs").map(|_| path.into())),
    }
}

/// The first name of each path that begins with `root`, as in `crate::a` and `crate::{b, c}`.
fn imports<'a>(source: &'a str, root: &'a str) -> impl Iterator<Item = &'a str> {
    let name = |path: &'a str| {
        path.trim().split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap()
    };
    let paths = source.split(root).skip(1).map(move |rest| {
        rest.strip_prefix('{')
            .map_or(&rest[..name(rest).len()], |group| group.split('}').next().unwrap())
    });
    paths.flat_map(|group| group.split(',')).map(name).filter(|it| !it.is_empty())
}

#[test]
fn the_daemons_imports_point_one_way() {
    let layers = layers();
    let place = |name: &str| {
        let found = layers.iter().position(|(module, _)| module == name);
        found.unwrap_or_else(|| panic!("docs/architecture.md gives {name} no layer"))
    };
    let root = repository().join("daemon/src");
    for file in sources(&root).into_iter().filter(|it| !it.ends_with("lib.rs")) {
        let own = file
            .strip_prefix(&root)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        for used in imports(&fs::read_to_string(&file).unwrap(), "crate::").filter(|it| *it != own)
        {
            let (ours, theirs) = (&layers[place(own)].1, &layers[place(used)].1);
            let is_allowed =
                if ours == theirs { ours != "Subsystems" } else { place(used) > place(own) };
            assert!(is_allowed, "{file:?} uses {used}");
        }
    }
}

#[test]
fn the_command_line_uses_only_the_daemons_lowest_layer() {
    for file in sources(&repository().join("cli/src")) {
        for used in imports(&fs::read_to_string(&file).unwrap(), "agentwire_daemon::") {
            assert!(
                ["config", "spelling", "storage", "web"].contains(&used),
                "{file:?} uses {used}"
            );
        }
    }
}
