//! Finds the version of a program that a stack asks for, and has `mise` install what is missing.

use std::{collections::HashMap, path::PathBuf};

use secrecy::ExposeSecret;
use semver::Version;

use crate::core::failure::Failure;
use crate::exec::{
    child::{Call, Stream},
    env::Env,
    errors::ToolFault,
    program::{Installed, Pin, Program, RequestedIn, Requirement},
    session::Session,
    version_files::{self, TOOL_VERSIONS},
};

const KEPT_OUTPUT_BYTES: usize = 65_536;
/// Where `mise` looks for a token.
const TOKEN_VARIABLES: [&str; 3] = ["MISE_GITHUB_TOKEN", "GITHUB_API_TOKEN", "GITHUB_TOKEN"];

/// Caches its results, so that each program is asked for its version once and each package is installed once.
pub struct Installer {
    /// The packages of the tools that the repository's stacks require.
    stack_tools: Vec<&'static str>,
    /// By the program's path, and the version file that applies where it was asked.
    versions: HashMap<(PathBuf, Option<String>), Option<Version>>,
    /// The directories with each package's programs. There are none if `mise` could not install it.
    packages: HashMap<String, Result<Vec<PathBuf>, Failure>>,
}

impl Installer {
    /// `requirements` must be those of all stacks in the repository, not only those of this run.
    pub fn new<'r>(requirements: impl Iterator<Item = &'r Requirement>) -> Self {
        let needed = requirements.map(|requirement| requirement.program).filter(|program| !program.optional);
        let mut stack_tools: Vec<&str> = needed.flat_map(|program| program.packages).copied().collect();
        stack_tools.sort_unstable();
        stack_tools.dedup();
        Self { stack_tools, versions: HashMap::new(), packages: HashMap::new() }
    }

    /// Puts the stack's programs, and the other packages of the `tools` input, into the session.
    pub async fn provide_programs(
        &mut self,
        session: &mut Session<'_>,
        requirements: &[Requirement],
    ) -> Result<(), Failure> {
        self.add_other_packages(session).await?;
        for requirement in requirements {
            let program = requirement.program;
            let pin = deciding_pin(requirement, &session.options().packages)?;
            if program.optional && (pin.is_none() || !can_install(session)) {
                continue;
            }
            let installed = self.select(session, program, pin.as_ref()).await?;
            check_minimum_version(program, &installed, pin.as_ref())?;
            session.programs.push(installed);
        }
        Ok(())
    }

    /// Installs the packages of the `tools` input, except the stacks' tools: those wait until a stack needs them.
    async fn add_other_packages(&mut self, session: &mut Session<'_>) -> Result<(), Failure> {
        for package in session.options().packages.clone() {
            let (name, _) = name_and_version(&package);
            if !self.stack_tools.contains(&name) {
                let dirs = self.install(session, &package, &RequestedIn::ToolsInput).await?;
                session.env.prepend_path(&dirs);
            }
        }
        Ok(())
    }

    /// Takes the program on `PATH` if it has the pinned version, and otherwise installs that version.
    async fn select(
        &mut self,
        session: &mut Session<'_>,
        program: &'static Program,
        pin: Option<&Pin>,
    ) -> Result<Installed, Failure> {
        if let Some(found) = self.find_on_path(session, &session.env, program, pin).await?
            && fits(session, &found, pin)
        {
            return Ok(found);
        }
        let package = program.packages[0];
        let Some(pin) = pin.filter(|pin| pin.is_number() || pin.version == "latest") else {
            let version_file = program.version_file.unwrap_or(TOOL_VERSIONS);
            return Err(ToolFault::NotInstalled { program: program.name, package, version_file }.into());
        };
        let package = format!("{package}@{}", pin.version);
        let dirs = self.install(session, &package, &pin.requested_in).await?;
        let mut only_package = session.env.clone();
        only_package.remove("PATH");
        only_package.prepend_path(&dirs);
        session.env.prepend_path(&dirs);
        let found = self.find_on_path(session, &only_package, program, None).await?;
        found.ok_or_else(|| ToolFault::NotInPackage { package: &package, program: program.name }.into())
    }

    /// Finds the program on the `PATH` of `env`, with its version.
    async fn find_on_path(
        &mut self,
        session: &Session<'_>,
        env: &Env,
        program: &'static Program,
        pin: Option<&Pin>,
    ) -> Result<Option<Installed>, Failure> {
        let Some(path) = env.find(program.name) else { return Ok(None) };
        // A version manager's shim picks the version by the directory that it runs in, so the directory matters.
        let version_file = pin.and_then(Pin::file);
        let mut call = session.call_at(path.clone(), program.version_args);
        if version_file.is_none() || !call.dir.is_dir() {
            call.dir = session.root().to_owned();
        }
        let key = (path.clone(), version_file);
        if !self.versions.contains_key(&key) {
            self.versions.insert(key.clone(), ask_version(session, program, call).await?);
        }
        Ok(Some(Installed { name: program.name, path, version: self.versions[&key].clone() }))
    }

    async fn install(
        &mut self,
        session: &Session<'_>,
        package: &str,
        requested_in: &RequestedIn,
    ) -> Result<Vec<PathBuf>, Failure> {
        // These faults name the file that asks for the package, so they are not cached: each stack may have its own.
        if !self.packages.contains_key(package) {
            let mise = session.env.find("mise").ok_or(ToolFault::NoInstaller { package, requested_in })?;
            self.packages.insert(package.to_owned(), run_mise(session, mise, package).await);
        }
        let dirs = self.packages[package].clone()?;
        if dirs.is_empty() { Err(ToolFault::InstallFailed { package, requested_in }.into()) } else { Ok(dirs) }
    }
}

fn name_and_version(package: &str) -> (&str, &str) {
    package.split_once('@').unwrap_or((package, "latest"))
}

/// A number in a version file wins over the `tools` input, and the input wins over a word such as `latest`.
pub(super) fn deciding_pin(requirement: &Requirement, packages: &[String]) -> Result<Option<Pin>, Failure> {
    let mut inputs = packages.iter().map(|package| name_and_version(package));
    let input = inputs.find(|(name, _)| requirement.program.packages.contains(name));
    Ok(match (requirement.pin.as_ref().map_err(ToolFault::VersionFile)?, input) {
        (Some(pin), _) if pin.is_number() => Some(pin.clone()),
        (_, Some((_, version))) => {
            Some(Pin { version: version_files::bare(version), requested_in: RequestedIn::ToolsInput })
        }
        (pin, None) => pin.clone(),
    })
}

fn can_install(session: &Session<'_>) -> bool {
    session.env.find("mise").is_some()
}

/// Whether the program has the pinned version. An unreadable version passes only if we cannot install another.
fn fits(session: &Session<'_>, found: &Installed, pin: Option<&Pin>) -> bool {
    match (pin, &found.version) {
        (None, _) => true,
        (Some(pin), Some(version)) => pin.accepts(version),
        (Some(_), None) => !can_install(session),
    }
}

fn check_minimum_version(program: &Program, installed: &Installed, pin: Option<&Pin>) -> Result<(), Failure> {
    if let Some(version) = &installed.version
        && let Some(floor) = program.floor_above(version)
    {
        return Err(ToolFault::TooOld {
            program: program.name,
            version,
            floor,
            pinned_in: pin.map(|pin| pin.requested_in.clone()),
        }
        .into());
    }
    Ok(())
}

async fn ask_version(session: &Session<'_>, program: &Program, mut call: Call) -> Result<Option<Version>, Failure> {
    let version = program.version_in(&capture(session, &call).await?.text);
    if version.is_some() || !program.version_spoilers.iter().any(|name| session.has_env(name)) {
        return Ok(version);
    }
    program.version_spoilers.iter().for_each(|name| call.env.remove(name));
    Ok(program.version_in(&capture(session, &call).await?.text))
}

async fn run_mise(session: &Session<'_>, program: PathBuf, package: &str) -> Result<Vec<PathBuf>, Failure> {
    let mise = async |verb| {
        // We run `mise` outside the checkout, because a repository's own `mise.toml` could run hooks.
        let mut call =
            Call { dir: session.scratch_dir()?.to_owned(), ..session.call_at(program.clone(), &[verb, package]) };
        call.env.set("MISE_NO_CONFIG", "1");
        call.env.set("MISE_YES", "1");
        let has_own_token = TOKEN_VARIABLES.iter().any(|name| session.has_env(name));
        if let Some(token) = session.options().installer_token.as_ref().filter(|_| !has_own_token) {
            call.env.set(TOKEN_VARIABLES[0], token.expose_secret());
        }
        capture(session, &call).await
    };
    let mut dirs = Vec::new();
    if mise("install").await?.succeeded {
        dirs.extend(mise("bin-paths").await?.text.lines().map(PathBuf::from).filter(|dir| dir.is_dir()));
    }
    Ok(dirs)
}

struct Captured {
    /// The first lines of the standard output.
    text: String,
    succeeded: bool,
}

async fn capture(session: &Session<'_>, call: &Call) -> Result<Captured, Failure> {
    let mut text = String::new();
    let mut keep = |stream, line: &str| match stream {
        Stream::Out if text.len() < KEPT_OUTPUT_BYTES => text += &format!("{line}\n"),
        Stream::Out => {}
        Stream::Err => session.note(line),
    };
    let succeeded = session.run(call, &mut keep).await?.succeeded();
    Ok(Captured { text, succeeded })
}
