//! Where a run's agents work: a worktree and a branch each or, outside git, a plain folder.
//!
//! Claude Code trusts a worktree wherever it is, if it trusts the checkout. A plain folder must be
//! inside the project for that. The orchestrator's branch is the result, and workers' are merged there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::record::{Record, Repository};
use super::roles::ORCHESTRATOR;
use crate::git::Git;
use crate::process::Children;
use crate::runner::Sandbox;

const MERGING: &str = "Merge the work of";
const PLAIN_FOLDER: &str = ".agentwire-runs";

pub(super) struct Workspaces {
    children: Children,
    id: String,
    root: PathBuf,
    repository: Option<Repository>,
    /// Held during git's work, since the worktrees share one repository.
    turn: tokio::sync::Mutex<()>,
}

/// The repository that `directory` is in, if any.
pub(super) async fn repository_of(
    children: &Children,
    directory: &Path,
) -> Result<Option<Repository>> {
    if !directory.ancestors().any(|folder| folder.join(".git").exists()) {
        return Ok(None);
    }
    let git = Git::new(children, directory);
    // As in a home folder that is a repository of dotfiles.
    if git.run(&["check-ignore", "."]).await.is_ok() && git.run(&["ls-files"]).await?.is_empty() {
        return Ok(None);
    }
    let git_dir =
        directory.join(git.run(&["rev-parse", "--git-common-dir"]).await?).canonicalize()?;
    let base = git.run(&["rev-parse", "--verify", "HEAD"]).await.ok();
    let base = base.context("the repository has no commit to start from; make one first")?;
    Ok(Some(Repository {
        git_dir,
        base,
        prefix: git.run(&["rev-parse", "--show-prefix"]).await?.into(),
    }))
}

impl Workspaces {
    pub(super) fn new(children: &Children, record: &Record, folder: &Path) -> Self {
        let root = match record.repository {
            Some(_) => folder.join("work"),
            None => record.workplace.directory.join(PLAIN_FOLDER).join(&record.id),
        };
        Self {
            children: children.clone(),
            id: record.id.clone(),
            root,
            repository: record.repository.clone(),
            turn: Default::default(),
        }
    }

    pub(super) fn shared(&self) -> PathBuf {
        self.root.join("shared")
    }

    /// Outside git, the orchestrator's holds all the others, so that one answer trusts them all.
    pub(super) fn of(&self, label: &str) -> PathBuf {
        match &self.repository {
            None if label == ORCHESTRATOR => self.root.clone(),
            None => self.root.join(label),
            // git names its record of a worktree after the folder.
            Some(_) => self.root.join(format!("{}-{label}", self.id)),
        }
    }

    /// A worker's branch has a folder of its own among the refs, which a sandbox can open alone.
    pub(super) fn branch(&self, label: &str) -> Option<String> {
        let name = if label == ORCHESTRATOR { "result".into() } else { format!("{label}/work") };
        self.repository.as_ref().map(|_| format!("agentwire/{}/{name}", self.id))
    }

    /// Makes the workspace if need be, from the results so far, and gives the folder to start in.
    pub(super) async fn prepare(&self, label: &str) -> Result<PathBuf> {
        let (_turn, workspace) = (self.turn.lock().await, self.of(label));
        std::fs::create_dir_all(self.shared())?;
        let mut start = workspace.clone();
        if let (Some(repository), Some(branch)) = (&self.repository, self.branch(label)) {
            let (git, admin) = (self.git(repository), self.admin(repository, label));
            // git takes this lock while it makes a worktree, so a crash can leave half of one.
            if !workspace.join(".git").exists()
                || std::fs::read(admin.join("locked"))
                    .is_ok_and(|it| it.starts_with(b"initializing"))
            {
                [&workspace, &admin].map(std::fs::remove_dir_all).into_iter().for_each(drop);
                let from = self.branch(ORCHESTRATOR).filter(|_| label != ORCHESTRATOR);
                if git
                    .run(&["rev-parse", "--verify", &format!("refs/heads/{branch}")])
                    .await
                    .is_err()
                {
                    git.run(&[
                        "branch",
                        "--no-track",
                        &branch,
                        from.as_ref().unwrap_or(&repository.base),
                    ])
                    .await
                    .map_err(|error| {
                        anyhow!("{error:#}; if you have a branch named `agentwire`, rename it")
                    })?;
                }
                git.run(&[Path::new("worktree"), Path::new("add"), &workspace, Path::new(&branch)])
                    .await?;
            }
            // No process is at work there now, so this is left from one that was killed.
            let _ = std::fs::remove_file(admin.join("index.lock"));
            if let Some(result) = self.inside(label).filter(|_| label == ORCHESTRATOR) {
                if std::fs::read(admin.join("MERGE_MSG"))
                    .is_ok_and(|it| it.starts_with(MERGING.as_bytes()))
                {
                    result.run(&["merge", "--abort"]).await?;
                }
                if result.run(&["symbolic-ref", "HEAD"]).await.is_err() {
                    result.run(&["checkout", &branch, "--"]).await?;
                }
            }
            start.push(&repository.prefix);
        }
        std::fs::create_dir_all(&start)?;
        Ok(start)
    }

    /// What the worker must write to, to work and to commit.
    pub(super) fn sandbox(&self, label: &str) -> Result<Sandbox> {
        let mut sandbox =
            Sandbox { writable: vec![self.of(label), self.shared()], fixed: Vec::new() };
        if let Some(repository @ Repository { git_dir, .. }) = &self.repository {
            let (admin, refs) = (
                self.admin(repository, label),
                format!("refs/heads/agentwire/{}/{label}", self.id),
            );
            if git_dir.join("refs/heads").is_dir() {
                let own = [git_dir.join(&refs), git_dir.join("logs").join(&refs)];
                own.iter().try_for_each(std::fs::create_dir_all)?;
                sandbox.writable.extend(own);
            }
            // These say whose settings git obeys there, when the daemon runs it too.
            std::fs::File::options()
                .create(true)
                .append(true)
                .open(admin.join("config.worktree"))?;
            sandbox
                .fixed
                .extend(["commondir", "gitdir", "config.worktree"].map(|name| admin.join(name)));
            sandbox.fixed.push(self.of(label).join(".git"));
            sandbox.writable.extend([git_dir.join("objects"), git_dir.join("reftable"), admin]);
        }
        Ok(sandbox)
    }

    /// Commits whatever was left uncommitted there.
    pub(super) async fn save(&self, label: &str) -> Result<()> {
        let _turn = self.turn.lock().await;
        self.commit(label).await.map(drop)
    }

    /// Merges a worker's work into the result, or gives the files that conflict.
    pub(super) async fn merge(&self, label: &str, is_sandboxed: bool) -> Result<Vec<String>> {
        let _turn = self.turn.lock().await;
        let (Some(work), Some(result)) = (self.commit(label).await?, self.inside(ORCHESTRATOR))
        else {
            return Ok(Vec::new());
        };
        self.commit(ORCHESTRATOR).await?;
        if is_sandboxed {
            let settings = result
                .run(&[
                    "diff",
                    "--name-only",
                    &format!("HEAD...{work}"),
                    "--",
                    ":(glob,icase)**/.claude/**",
                ])
                .await?;
            ensure!(
                settings.is_empty(),
                "it changed .claude/, which could run commands outside its sandbox; review its branch yourself"
            );
        }
        let Err(error) = result
            .run(&[
                "merge",
                "--no-ff",
                "--no-verify-signatures",
                "-m",
                &format!("{MERGING} {label}"),
                &work,
            ])
            .await
        else {
            return Ok(Vec::new());
        };
        let conflicts = unmerged(&result).await?;
        let _ = result.run(&["merge", "--abort"]).await;
        if conflicts.is_empty() { Err(error) } else { Ok(conflicts) }
    }

    /// Whether the result holds that work, as it does once the orchestrator has resolved a conflict.
    pub(super) async fn has_merged(&self, label: &str) -> bool {
        let (Some(repository), Some(work), Some(result)) =
            (&self.repository, self.branch(label), self.branch(ORCHESTRATOR))
        else {
            return true;
        };
        self.git(repository).run(&["merge-base", "--is-ancestor", &work, &result]).await.is_ok()
    }

    /// Lets go of the result, so that the user can check it out.
    pub(super) async fn release(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        let Some(result) = self.inside(ORCHESTRATOR) else { return Ok(()) };
        result.run(&["checkout", "--detach"]).await.map(drop)
    }

    /// Refuses if that worktree holds work that no commit of this repository has.
    async fn check_disposable(&self, label: &str, base: &str) -> Result<()> {
        let Some(git) = self.inside(label) else { return Ok(()) };
        let refusal = |what: &str| {
            format!("{} has {what}; take what you want, then use --force", self.of(label).display())
        };
        ensure!(git.run(&["status", "--porcelain"]).await?.is_empty(), refusal("uncommitted work"));
        let files = git.run(&["ls-files", "--stage"]).await?;
        let mut nested = files
            .lines()
            .filter_map(|line| Some(line.strip_prefix("160000 ")?.split_once('\t')?.1));
        ensure!(
            !nested.any(|path| has_entries(&self.of(label).join(path))),
            refusal("a repository or a submodule of its own")
        );
        // Beside commits, ignored files are what a build has left.
        let has_only_ignored = git.run(&["diff", "--quiet", base]).await.is_ok()
            && !git.run(&["status", "--porcelain", "--ignored"]).await?.is_empty();
        ensure!(!has_only_ignored, refusal("only work that git ignores"));
        Ok(())
    }

    /// Removes the workspaces and branches. Unless forced, it refuses if that would lose work.
    pub(super) async fn remove(&self, labels: &[String], force: bool) -> Result<()> {
        let _turn = self.turn.lock().await;
        let Some(repository) = self.repository.as_ref().filter(|it| it.git_dir.exists()) else {
            let mut entries =
                self.root.read_dir().into_iter().flatten().flatten().map(|it| it.path());
            ensure!(
                force || !entries.any(|it| it.is_file() || has_entries(&it)),
                "{} holds its work; take what you want, then use --force",
                self.root.display()
            );
            let _ = std::fs::remove_dir_all(&self.root);
            let _ = self.root.parent().map(std::fs::remove_dir);
            return Ok(());
        };
        let git = self.git(repository);
        let ours = format!("agentwire/{}/", self.id);
        let branches = git
            .run(&["for-each-ref", "--format=%(refname:lstrip=2)", &format!("refs/heads/{ours}")])
            .await?;
        if !force {
            for label in labels {
                self.check_disposable(label, &repository.base).await?;
            }
            let result = self.branch(ORCHESTRATOR).unwrap_or_default();
            for branch in branches.lines().filter(|it| *it == result).chain(branches.lines()) {
                let others = [
                    "rev-list",
                    "-1",
                    &format!("refs/heads/{branch}"),
                    "--not",
                    &format!("--exclude={ours}*"),
                    "--branches",
                    "--remotes",
                    "--tags",
                    &repository.base,
                ];
                if !git.run(&others).await?.is_empty() {
                    bail!(
                        "{branch} is not merged into any branch of yours; merge it, or use --force"
                    );
                }
            }
        }
        for label in labels {
            [self.of(label), self.admin(repository, label)]
                .map(std::fs::remove_dir_all)
                .into_iter()
                .for_each(drop);
        }
        for branch in branches.lines() {
            git.run(&["branch", "-D", branch]).await?;
        }
        Ok(())
    }

    /// Gives the commit that holds all of that workspace.
    async fn commit(&self, label: &str) -> Result<Option<String>> {
        let Some(git) = self.inside(label) else { return Ok(None) };
        let (open, markers) = (
            unmerged(&git).await?,
            git.run(&["grep", "-l", "^<<<<<<< "]).await.unwrap_or_default(),
        );
        if let Some(file) = open.iter().find(|file| markers.lines().any(|it| it == *file)) {
            bail!("{label} left a conflict unresolved in {file}");
        }
        git.run(&["add", "--all"]).await?;
        let is_merging = git.run(&["rev-parse", "--verify", "MERGE_HEAD"]).await.is_ok();
        if is_merging || git.run(&["diff", "--cached", "--quiet"]).await.is_err() {
            git.run(&["commit", "-m", &format!("Save the work of {label}")]).await?;
        }
        // The agent may have left its branch.
        let head = git.run(&["rev-parse", "HEAD"]).await?;
        git.run(&[
            "update-ref",
            &format!("refs/heads/{}", self.branch(label).unwrap_or_default()),
            &head,
        ])
        .await?;
        Ok(Some(head))
    }

    fn git(&self, repository: &Repository) -> Git {
        Git::new(&self.children, &repository.git_dir).with("GIT_DIR", &repository.git_dir)
    }

    fn admin(&self, repository: &Repository, label: &str) -> PathBuf {
        repository.git_dir.join("worktrees").join(format!("{}-{label}", self.id))
    }

    /// git in that worktree, if it has been made.
    fn inside(&self, label: &str) -> Option<Git> {
        let (admin, workspace) = (self.admin(self.repository.as_ref()?, label), self.of(label));
        let git = Git::new(&self.children, &workspace)
            .with("GIT_DIR", &admin)
            .with("GIT_WORK_TREE", &workspace);
        (admin.exists() && workspace.exists()).then(|| git.signing_as_us())
    }
}

pub(super) fn has_entries(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

async fn unmerged(git: &Git) -> Result<Vec<String>> {
    Ok(git
        .run(&["diff", "--name-only", "--diff-filter=U"])
        .await?
        .lines()
        .map(String::from)
        .collect())
}
