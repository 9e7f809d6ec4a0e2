//! Finds the cached providers that an interrupted download, unpack or restore has left incomplete.
//!
//! Without a lock file, an init has no checksum to compare with. It takes such a provider, and every plan then fails.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use elf::{ElfStream, abi::ELFMAGIC, endian::AnyEndian};
use semver::Version;
use walkdir::WalkDir;

use crate::exec::session::Session;

const PROGRAM_PREFIX: &str = "terraform-provider-";

/// Removes each incomplete package, so that the next init that needs it installs it again.
pub fn remove_incomplete_packages(session: &Session<'_>, cache: &Path) {
    let folders = WalkDir::new(cache).min_depth(5).max_depth(5).into_iter().flatten();
    for folder in folders.filter(|entry| entry.file_type().is_dir()) {
        let Some(package) = folder.path().strip_prefix(cache).ok().and_then(Path::to_str) else { continue };
        if is_package(package) && is_incomplete(folder.path()) {
            let ending = match fs::remove_dir_all(folder.path()) {
                Ok(()) => "so it was removed".to_owned(),
                Err(error) => format!("and cannot be removed: {error}"),
            };
            session.note(format!("`{package}` in the provider cache `{}` is incomplete, {ending}.", cache.display()));
        }
    }
}

/// The user chooses the cache's directory, and may keep other things in it.
fn is_package(path: &str) -> bool {
    let [host, _namespace, _name, version, platform] = path.split('/').collect::<Vec<_>>()[..] else { return false };
    let is_platform = platform.starts_with("linux_") || platform.starts_with("darwin_");
    host.contains('.') && Version::parse(version).is_ok() && is_platform
}

fn is_incomplete(package: &Path) -> bool {
    let Ok(files) = fs::read_dir(package) else { return false };
    let programs = files.flatten().filter(|file| file.file_name().to_string_lossy().starts_with(PROGRAM_PREFIX));
    let programs: Vec<PathBuf> = programs.map(|file| file.path()).collect();
    programs.is_empty() || programs.iter().any(|program| is_cut_off(program).unwrap_or(false))
}

/// The headers of a Linux program say how long it must be, so we need not read hundreds of megabytes.
fn is_cut_off(program: &Path) -> io::Result<bool> {
    let file = File::open(program)?;
    let length = file.metadata()?.len();
    let mut start = Vec::new();
    (&file).take(ELFMAGIC.len() as u64).read_to_end(&mut start)?;
    if !ELFMAGIC.starts_with(&start) {
        return Ok(false);
    }
    let Ok(headers) = ElfStream::<AnyEndian, _>::open_stream(&file) else { return Ok(true) };
    Ok(headers.segments().iter().any(|segment| segment.p_offset.saturating_add(segment.p_filesz) > length))
}
