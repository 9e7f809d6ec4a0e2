//! The files that a plan was made from: the code of its modules, and the files that the code reads.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use super::value::PLACEHOLDER_MARK;

/// The functions whose first argument is the path of a file that they read.
pub const FILE_FUNCTIONS: [&str; 10] = [
    "file",
    "templatefile",
    "fileexists",
    "filebase64",
    "filemd5",
    "filesha1",
    "filesha256",
    "filesha512",
    "filebase64sha256",
    "filebase64sha512",
];
/// A module's key is made of names, so no module has this one.
const CHECKOUT: &str = "/";

pub struct Sources {
    /// By the key under which the tool lists the module.
    modules: BTreeMap<String, ModuleFiles>,
    checkout: PathBuf,
    /// The directory in which the tool ran, if we know it.
    working_dir: Option<PathBuf>,
    /// The root module's variables of which the plan has only the known parts.
    variables: BTreeMap<String, Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ModuleFiles {
    key: String,
    /// Relative to the working directory, or absolute.
    dir: PathBuf,
    /// Each file's text by its name.
    #[serde(skip)]
    texts: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstalledModules {
    modules: Vec<ModuleFiles>,
}

impl Sources {
    /// A saved plan holds a copy of every module's code, also of generated code. An encrypted plan does not give it.
    pub fn in_plan(plan: &Path, checkout: &Path) -> Option<Self> {
        let mut archive = ZipArchive::new(File::open(plan).ok()?).ok()?;
        let listed = serde_json::from_reader(archive.by_name("tfconfig/modules.json").ok()?).ok()?;
        let mut sources = Self::of(listed, checkout);
        for index in 0..archive.len() {
            let mut file = archive.by_index(index).ok()?;
            let path = String::from_utf8_lossy(file.name_raw()).into_owned();
            if let Some((key, name)) = path.strip_prefix("tfconfig/m-").and_then(|rest| rest.split_once('/')) {
                let text = io::read_to_string(&mut file).ok()?;
                sources.modules.get_mut(key)?.texts.insert(name.to_owned(), text);
            }
        }
        Some(sources)
    }

    /// Reads the code as OpenTofu does, from the modules that the init has listed in `data_dir`.
    pub fn on_disk(working_dir: &Path, data_dir: &Path, checkout: &Path) -> Self {
        let list = fs::read(working_dir.join(data_dir).join("modules/modules.json")).unwrap_or_default();
        let mut listed = serde_json::from_slice(&list).map_or(Vec::new(), |all: InstalledModules| all.modules);
        listed.push(ModuleFiles { key: String::new(), dir: ".".into(), texts: BTreeMap::new() });
        for module in &mut listed {
            module.texts = code_in(&working_dir.join(&module.dir));
        }
        Self::of(listed, checkout)
    }

    pub fn run_in(self, working_dir: PathBuf) -> Self {
        Self { working_dir: Some(working_dir), ..self }
    }

    pub fn with_variables(self, variables: Map<String, Value>) -> Self {
        let raw = variables.into_iter().filter_map(|(name, value)| Some((name, to_raw_value(&value).ok()?)));
        Self { variables: raw.collect(), ..self }
    }

    pub fn variable(&self, name: &str) -> Option<&RawValue> {
        self.variables.get(name).map(Box::as_ref)
    }

    fn of(listed: Vec<ModuleFiles>, checkout: &Path) -> Self {
        let modules = listed.into_iter().map(|module| (module.key.clone(), module)).collect();
        Self { modules, checkout: checkout.to_owned(), working_dir: None, variables: BTreeMap::new() }
    }

    /// The files of each module, by its directory.
    pub fn by_directory(&self) -> BTreeMap<&Path, &BTreeMap<String, String>> {
        self.modules.values().map(|module| (module.dir.as_path(), &module.texts)).collect()
    }

    pub fn code(&self) -> impl Iterator<Item = (&str, &BTreeMap<String, String>)> {
        self.modules.iter().map(|(key, module)| (key.as_str(), &module.texts))
    }

    /// Whether the code may read a file, which we can find only from the working directory.
    pub fn may_read_files(&self) -> bool {
        let calls = |text: &str, name: &str| text.split(name).skip(1).any(|after| after.trim_start().starts_with('('));
        let mut texts = self.modules.values().flat_map(|module| module.texts.values());
        texts.any(|text| FILE_FUNCTIONS.iter().any(|name| calls(text, name)))
    }

    /// Stands for a module's directory in a text.
    pub fn dir_placeholder(module_key: &str) -> String {
        format!("{PLACEHOLDER_MARK}{module_key}{PLACEHOLDER_MARK}")
    }

    /// The checkout may lie elsewhere in each job, so its path must not reach the fingerprint.
    pub fn without_checkout<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.checkout.to_str().filter(|checkout| checkout.len() > 1 && text.contains(checkout)) {
            Some(checkout) => text.replace(checkout, &Self::dir_placeholder(CHECKOUT)).into(),
            None => text.into(),
        }
    }

    /// The SHA-256 of a file's content. The path may start with the stand-in for a directory.
    pub fn digest_of_file(&self, path: &str) -> Option<String> {
        let mut whole = String::new();
        for (index, part) in path.split(PLACEHOLDER_MARK).enumerate() {
            whole += match part {
                _ if index % 2 == 0 => part,
                CHECKOUT => self.checkout.to_str()?,
                key => self.modules.get(key)?.dir.to_str()?,
            };
        }
        let file = Some(self.working_dir.as_ref()?.join(whole)).filter(|file| file.is_file())?;
        let (mut file, mut hasher, mut buffer) = (File::open(file).ok()?, Sha256::new(), vec![0; 1 << 16]);
        loop {
            match file.read(&mut buffer).ok()? {
                0 => return Some(hex::encode(hasher.finalize())),
                length => hasher.update(&buffer[..length]),
            }
        }
    }
}

/// OpenTofu passes over a `.tf` file if there is a `.tofu` file of the same name.
fn code_in(dir: &Path) -> BTreeMap<String, String> {
    let names = fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
    let is_loaded = |name: &String| {
        let (stem, json) = name.strip_suffix(".json").map_or((name.as_str(), ""), |stem| (stem, ".json"));
        let is_replaced = |stem: &str| dir.join(format!("{stem}.tofu{json}")).exists();
        !name.starts_with('.')
            && (stem.ends_with(".tofu") || stem.strip_suffix(".tf").is_some_and(|it| !is_replaced(it)))
    };
    names.filter(is_loaded).filter_map(|name| Some((name.clone(), fs::read_to_string(dir.join(name)).ok()?))).collect()
}
