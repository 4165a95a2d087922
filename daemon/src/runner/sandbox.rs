//! Confines an agent's writes: with bubblewrap, or on macOS with `sandbox-exec`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentwire_protocol::{Home, expand_home};
use anyhow::{Context, Result};

use crate::process::{Children, find_program};

/// What Claude Code must keep between starts. Its settings stay read-only, as they can run
/// commands.
const KEPT: &[&str] = &["projects", ".credentials.json"];
/// What it writes, and can do without afterwards.
const SCRATCH: &[&str] = &[
    "backups",
    "debug",
    "file-history",
    "session-env",
    "sessions",
    "shell-snapshots",
    "statsig",
    "todos",
];
/// The daemon's keys, which would be no better hidden in `.env` if they came in the environment.
pub(super) const WITHHELD: &[&str] = &["OPENAI_API_KEY", "ELEVENLABS_API_KEY", "GEMINI_API_KEY"];

#[derive(Default)]
pub(crate) struct Sandbox {
    pub(crate) writable: Vec<PathBuf>,
    /// Files within those that stay as they are.
    pub(crate) fixed: Vec<PathBuf>,
}

impl Sandbox {
    /// Fails unless a program can really be confined here.
    pub(crate) async fn check(home: &Home, children: &Children) -> Result<()> {
        let prefix = Self::default().prefix(home, &BTreeMap::new())?;
        let arguments =
            prefix[1..].iter().cloned().chain(["/bin/sh", "-c", ":"].map(OsString::from));
        let tried = children
            .output(&prefix[0], Vec::from_iter(arguments), "", Duration::from_secs(10))
            .await;
        tried.map(drop).map_err(|error| {
            anyhow::anyhow!(
                "the sandbox doesn't work here: {error:#}; \
            allow user namespaces, or turn off orchestra.sandbox"
            )
        })
    }

    /// The words that go before the agent's command, which is given `variables`.
    pub(super) fn prefix(
        &self,
        home: &Home,
        variables: &BTreeMap<String, String>,
    ) -> Result<Vec<OsString>> {
        let claude = expand_home(Path::new(
            variables.get("CLAUDE_CONFIG_DIR").map_or("~/.claude", String::as_str),
        ));
        if !self.writable.is_empty() {
            std::fs::create_dir_all(claude.join(KEPT[0]))?;
        }
        let hidden = [home.secrets(), home.http_token(), home.portal_token()]
            .into_iter()
            .chain(home.settings_files());
        let hidden = hidden.filter_map(|it| it.canonicalize().ok());
        if let Some(program) = find_program("sandbox-exec") {
            return Ok(self.seatbelt(program, &claude, hidden));
        }
        let program = find_program("bwrap")
            .context("the sandbox needs bubblewrap; install it, or turn off orchestra.sandbox")?;
        Ok(self.bubblewrap(program, &claude, hidden))
    }

    fn bubblewrap(
        &self,
        program: PathBuf,
        claude: &Path,
        hidden: impl Iterator<Item = PathBuf>,
    ) -> Vec<OsString> {
        let base =
            "--ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent --cap-drop ALL";
        let mut words = vec![program.into()];
        words.extend(base.split(' ').map(OsString::from));
        let mut mount = |how: &str, paths: &[&Path]| {
            words.extend([Path::new(how)].iter().chain(paths).map(OsString::from))
        };
        if let Ok(claude) = claude.canonicalize() {
            mount("--tmpfs", &[&claude]);
            for entry in std::fs::read_dir(&claude).into_iter().flatten().flatten() {
                let is_in = |names: &[&str]| names.iter().any(|name| entry.file_name() == *name);
                if !is_in(SCRATCH) {
                    mount(
                        if is_in(KEPT) { "--bind-try" } else { "--ro-bind-try" },
                        &[&entry.path(), &entry.path()],
                    );
                }
            }
        }
        real(&self.writable).for_each(|path| mount("--bind", &[&path, &path]));
        real(&self.fixed).for_each(|path| mount("--ro-bind", &[&path, &path]));
        hidden.for_each(|path| mount("--ro-bind", &[Path::new("/dev/null"), &path]));
        words.push("--".into());
        words
    }

    /// Paths are parameters, so that none is read as part of the profile. Later rules win.
    fn seatbelt(
        &self,
        program: PathBuf,
        claude: &Path,
        hidden: impl Iterator<Item = PathBuf>,
    ) -> Vec<OsString> {
        let claude = claude.canonicalize().unwrap_or_else(|_| claude.into());
        let own = KEPT.iter().chain(SCRATCH).map(|name| claude.join(name)).chain(["/dev".into()]);
        let rules = own.chain(real(&self.writable)).map(|path| ("allow file-write*", path));
        let rules = rules.chain(real(&self.fixed).map(|path| ("deny file-write*", path)));
        let (mut words, mut profile) =
            (vec![program.into()], "(version 1)(allow default)(deny file-write*)".to_owned());
        for (number, (rule, path)) in
            rules.chain(hidden.map(|path| ("deny file-read*", path))).enumerate()
        {
            profile += &format!("({rule} (subpath (param \"P{number}\")))");
            words.extend([
                "-D".into(),
                [OsString::from(format!("P{number}=")), path.into()].into_iter().collect(),
            ]);
        }
        words.extend(["-p".into(), profile.into()]);
        words
    }
}

fn real(paths: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok())
}
