//! Finds the files outside a program's directory that the program names by a path.

use super::manifests::PYPROJECT;
use crate::core::path;
use crate::repo::Repo;

const QUOTES: [char; 3] = ['"', '\'', '`'];
/// How a program gets to a directory above its own.
const WAYS_UP: [&str; 8] = ["\"..", "'..", "`..", "/..", ".parent", "pardir", "dirname(", "--show-toplevel"];
/// The calls that put a path together from their arguments.
const JOINS: [&str; 6] = ["join(", "Join(", "joinpath(", "resolve(", "Combine(", "Paths.get("];
/// What comes before a directory that is packed whole, in lower case.
const PACKING_WORDS: [&str; 2] = ["context", "archive"];
/// What comes before the path of a script's import. Imports are followed file by file, so they do not count here.
const IMPORTS: [&str; 4] = ["from", "import", "require(", "import("];

/// The files and directories that a program in `dir` names with `../`, as in `FileArchive("../lambda")`.
/// A pattern such as `../manifests/*.yaml` stands for its directory.
pub fn relative_places(repo: &Repo, dir: &str, text: &str, is_script: bool) -> Vec<String> {
    let pieces = Vec::from_iter(text.split(['"', '\'', '`', ' ', '\n', '\r']).filter(|piece| !piece.is_empty()));
    let written = pieces.windows(2).filter(|pair| !(is_script && ends_with_import(pair[0])));
    let places = written.map(|pair| pair[1].split_once('*').map_or(pair[1], |(start, _)| path::parent(start)));
    let relative = places.filter(|it| it.starts_with("../") && !it.trim_end_matches('/').ends_with(".."));
    let packed = text.lines().filter_map(packed_parent).filter_map(|way_up| path::join(dir, &way_up));
    relative.filter_map(|word| path::join(dir, word)).filter(|place| exists(repo, place)).chain(packed).collect()
}

/// The way up to a directory whose files all go into an image or an archive, as in `context: "../"`.
fn packed_parent(line: &str) -> Option<String> {
    let lower = line.to_lowercase();
    let (_, argument) = PACKING_WORDS.iter().find_map(|word| lower.split_once(word))?;
    let words = argument.split(|c: char| QUOTES.contains(&c) || c.is_whitespace() || ":=,(){}".contains(c));
    let only_leads_up =
        |word: &&str| word.contains("..") && word.split('/').all(|part| ["", ".", ".."].contains(&part));
    let steps = Vec::from_iter(words.filter(only_leads_up).map(|word| word.trim_matches('/')));
    (!steps.is_empty()).then(|| steps.join("/"))
}

/// The files and directories that a program in `dir` may reach from a directory that it computes, as in
/// `ROOT / "config" / "app.json"`. We do not know that directory, so we try each one above the program.
pub fn computed_places(repo: &Repo, dir: &str, texts: &[String]) -> Vec<String> {
    let mentions = |word: &&str| texts.iter().any(|text| text.contains(word));
    let (lines, bases) = (|| texts.iter().flat_map(|text| text.lines()), || path::upwards(dir).skip(1));
    let mut written = Vec::new();
    if WAYS_UP.iter().any(mentions) {
        written.extend(lines().flat_map(quoted_paths));
    }
    // A project that is part of a larger Python package can import the rest of that package.
    if mentions(&"sys.path") || bases().any(|base| repo.is_file(&path::child(base, PYPROJECT))) {
        written.extend(lines().flat_map(python_import));
    }
    let places = written.iter().flat_map(|it| bases().filter_map(|base| it.place_below(repo, base)));
    places.filter(|place| !path::within(dir, place)).collect()
}

/// Quoted text that may be a path from some directory.
struct Written {
    text: String,
    /// The code treats the text as a path. Other text counts only if it names a file.
    is_used_as_path: bool,
}

impl Written {
    /// The end of a path may be computed, so we use its longest prefix that exists.
    fn place_below(&self, repo: &Repo, base: &str) -> Option<String> {
        let is_the_way_up = |part: &&str| ["", ".", ".."].contains(part) || part.ends_with('}');
        let parts = Vec::from_iter(self.text.split('/').skip_while(is_the_way_up));
        let whole = path::join(base, &parts.join("/"))?;
        let is_found = |place: &&str| repo.is_file(place) || (self.is_used_as_path && repo.is_dir(place));
        path::upwards(&whole).find(is_found).map(str::to_owned)
    }
}

/// The quoted texts of a line. Those with only a `,` or a `/` between them make one path.
fn quoted_paths(line: &str) -> Vec<Written> {
    let pieces = Vec::from_iter(line.split(QUOTES));
    let has_join = JOINS.iter().any(|call| line.contains(call));
    let mut found: Vec<Written> = Vec::new();
    for &[code, quoted] in pieces.as_chunks::<2>().0 {
        // An `f` before the quote marks a Python string with computed parts.
        let code = code.trim_end_matches('f').trim();
        match found.last_mut() {
            Some(last) if [",", "/"].contains(&code) => last.text += &format!("/{quoted}"),
            _ if ends_with_import(code) => {}
            _ => found.push(Written {
                text: quoted.to_owned(),
                is_used_as_path: has_join || code.ends_with('/') || quoted.contains('/'),
            }),
        }
    }
    found
}

/// The files and directories that a Python import may mean: its top package, and the module that it names.
fn python_import(line: &str) -> Vec<Written> {
    let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let (Some("import" | "from"), Some(module)) = (words.next(), words.next()) else { return Vec::new() };
    let module = module.trim_start_matches('.').replace('.', "/");
    let top = module.split('/').next().unwrap_or_default();
    let spellings = [top, &module].into_iter().flat_map(|name| [name.to_owned(), format!("{name}.py")]);
    spellings.map(|text| Written { text, is_used_as_path: true }).collect()
}

fn ends_with_import(code: &str) -> bool {
    IMPORTS.iter().any(|word| code.ends_with(word))
}

fn exists(repo: &Repo, place: &str) -> bool {
    repo.is_file(place) || repo.is_dir(place)
}
