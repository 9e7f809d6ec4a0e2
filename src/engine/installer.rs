//! Finds the version of a program that a stack asks for, and has `mise` install what is missing.

use std::{collections::HashMap, ffi::OsString, path::PathBuf};

use semver::Version;

use crate::{
    core::failure::{Failure, Reason},
    exec::{
        child::{Call, Stream},
        env::Env,
        program::{Installed, Pin, Program, Requirement},
        session::Session,
    },
};

/// Remembers every answer, so that each program is asked and each package installed once.
#[derive(Default)]
pub struct Installer {
    versions: HashMap<(PathBuf, Option<String>), Option<Version>>,
    packages: HashMap<String, Result<Vec<PathBuf>, Failure>>,
}

impl Installer {
    /// Puts the stack's programs, and the other packages of the `tools` input, into the session.
    pub async fn equip(
        &mut self,
        session: &mut Session<'_>,
        needs: &[Requirement],
        known: &[&'static Program],
    ) -> Result<(), Failure> {
        let packages = &session.options().packages.clone();
        let split = |package: &'_ String| {
            package
                .split_once('@')
                .map_or((package.clone(), "latest".to_owned()), |(a, b)| (a.to_owned(), b.to_owned()))
        };
        // A tool of some stack is installed for that stack, and only if it is at hand.
        let is_tool = |name: &str| known.iter().any(|program| !program.optional && program.packages.contains(&name));
        for package in packages.iter().filter(|package| !is_tool(&split(package).0)) {
            let dirs = self.install(session, package, "the `tools` input").await?;
            session.env.prepend_path(&dirs);
        }
        for Requirement { program, pin } in needs {
            let input = packages.iter().map(split).find(|(name, _)| program.packages.contains(&name.as_str()));
            let input =
                input.map(|(_, version)| Pin { version: version.trim_start_matches('v').to_owned(), file: None });
            let pins = pin.iter().chain(&input);
            let pin = pins.clone().find(|pin| pin.is_number()).or(pins.last());
            if program.optional && (pin.is_none() || session.env.find("mise").is_none()) {
                continue;
            }
            let installed = self.select(session, program, pin).await?;
            if let (Some(version), Some(floor)) =
                (installed.version.as_ref().filter(|version| program.is_below_floor(version)), &program.floor)
            {
                let fix = pin.map_or_else(
                    || "Install a newer one".to_owned(),
                    |pin| format!("Raise the version in {}", pin.origin()),
                );
                return Err(Failure::new(
                    Reason::ToolTooOld,
                    format!("`{}` is {version}, and Sluiceway needs {floor} or later. {fix}.", program.name),
                ));
            }
            session.programs.push(installed);
        }
        Ok(())
    }

    async fn select(
        &mut self,
        session: &mut Session<'_>,
        program: &'static Program,
        pin: Option<&Pin>,
    ) -> Result<Installed, Failure> {
        let present = self.look(session, &session.env, program, pin).await?;
        let package = program.packages[0];
        let can_install = session.env.find("mise").is_some();
        let fits =
            |found: &Installed, pin: &Pin| found.version.as_ref().map_or(!can_install, |version| pin.accepts(version));
        let pin = match (present, pin) {
            (Some(found), None) => return Ok(found),
            (Some(found), Some(pin)) if fits(&found, pin) => return Ok(found),
            (_, Some(pin)) if pin.is_number() || pin.version == "latest" => pin,
            _ => {
                let file = program.version_file.unwrap_or(".tool-versions");
                let fix = format!(
                    "`{}` is not installed. Name an exact version in `{file}`, or `{package}@<version>` in the `tools` input.",
                    program.name
                );
                return Err(Failure::new(Reason::ToolMissing, fix));
            }
        };
        let wanted = format!("{package}@{}", pin.version);
        let dirs = self.install(session, &wanted, &pin.origin()).await?;
        let mut there = session.env.clone();
        there.remove("PATH");
        there.prepend_path(&dirs);
        session.env.prepend_path(&dirs);
        let missing =
            || Failure::new(Reason::InstallFailed, format!("`{wanted}` holds no program `{}`.", program.name));
        self.look(session, &there, program, None).await?.ok_or_else(missing)
    }

    async fn look(
        &mut self,
        session: &Session<'_>,
        env: &Env,
        program: &'static Program,
        pin: Option<&Pin>,
    ) -> Result<Option<Installed>, Failure> {
        let Some(path) = env.find(program.name) else { return Ok(None) };
        // A version manager's shim answers by the version file of the directory that it runs in.
        let file = pin.and_then(|pin| pin.file.clone());
        let key = (path.clone(), file.clone());
        if !self.versions.contains_key(&key) {
            let mut call = session.call_at(path.clone(), program.version_args);
            if file.is_none() {
                call.dir = session.root().to_owned();
            }
            let mut version = program.version_in(&output(session, &call).await?.0);
            if version.is_none() && program.version_spoilers.iter().any(|name| session.has_env(name)) {
                program.version_spoilers.iter().for_each(|name| call.env.remove(name));
                version = program.version_in(&output(session, &call).await?.0);
            }
            self.versions.insert(key.clone(), version);
        }
        Ok(Some(Installed { name: program.name, path, version: self.versions[&key].clone() }))
    }

    async fn install(&mut self, session: &Session<'_>, package: &str, origin: &str) -> Result<Vec<PathBuf>, Failure> {
        if !self.packages.contains_key(package) {
            self.packages.insert(package.to_owned(), run_mise(session, package, origin).await);
        }
        self.packages[package].clone()
    }
}

async fn run_mise(session: &Session<'_>, package: &str, origin: &str) -> Result<Vec<PathBuf>, Failure> {
    let Some(mise) = session.env.find("mise") else {
        let detail =
            format!("`{package}`, which {origin} asks for, is not installed, and neither is `mise`. Install either.");
        return Err(Failure::new(Reason::ToolMissing, detail));
    };
    // A repository's own `mise.toml` can run hooks, and is not ours to trust.
    let mut call = Call { dir: session.scratch()?.to_owned(), ..session.call_at(mise, &["install", package]) };
    call.env.set("MISE_NO_CONFIG", "1");
    call.env.set("MISE_YES", "1");
    let (_, installed) = output(session, &call).await?;
    call.args[0] = OsString::from("bin-paths");
    let dirs: Vec<PathBuf> = match installed {
        true => output(session, &call).await?.0.lines().map(PathBuf::from).filter(|dir| dir.is_dir()).collect(),
        false => Vec::new(),
    };
    if dirs.is_empty() {
        let detail = format!(
            "`mise` could not install `{package}`, which {origin} asks for. Check the name, the version and the runner's network."
        );
        return Err(Failure::new(Reason::InstallFailed, detail));
    }
    Ok(dirs)
}

/// The first lines of stdout, and whether the program succeeded.
async fn output(session: &Session<'_>, call: &Call) -> Result<(String, bool), Failure> {
    let mut text = String::new();
    let mut keep = |stream, line: &str| match stream {
        Stream::Out if text.len() < 65_536 => text += &format!("{line}\n"),
        Stream::Out => {}
        Stream::Err => session.note(line),
    };
    let ended = session.run(call, &mut keep).await?;
    Ok((text, ended.code == Some(0)))
}
