//! The direction of the daemon's imports, as `docs/architecture.md` gives it.

use std::fs;
use std::path::{Path, PathBuf};

use agentwire_harness::repository;

/// From the top. A module may use those below it and, unless it is a subsystem, those beside it.
const LAYERS: &[&str] = &[
    "wiring listeners embed fuzz",
    "voice attention remote orchestra discord fleet",
    "subsystem tools notices instances roster runner",
    "caller",
    "tmux git process config storage backoff clock schema spelling text token web",
];
const SUBSYSTEMS: usize = 1;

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
    let layer = |name: &str| {
        LAYERS
            .iter()
            .position(|it| it.split(' ').any(|it| it == name))
            .unwrap_or_else(|| panic!("{name} has no layer"))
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
            assert!(
                layer(used) > layer(own) || layer(used) == layer(own) && layer(own) != SUBSYSTEMS,
                "{file:?} uses {used}"
            );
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
