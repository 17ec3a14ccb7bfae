//! The text of the files that a scenario's programs read: charts, values, kustomizations, scripts.

use std::{
    collections::BTreeSet,
    fs,
    io::Read,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use flate2::read::GzDecoder;
use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::{FILE_NAME, Scenario, entries_of, is_by_product, source::decode_text};
use crate::support::pattern;

/// A larger file is a program or data, not something that a person wrote.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// A scenario may lie at the top of a large repository.
const MAX_TOTAL_BYTES: usize = 128 << 20;
/// Charts hold their dependencies as archives, which may hold more.
const MAX_ARCHIVE_DEPTH: usize = 4;
pub(crate) const KUSTOMIZATIONS: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MANIFEST_ENDINGS: [&str; 4] = [".yaml", ".yml", ".json", ".tgz"];
const BUILD_FOLDERS: [&str; 2] = ["target", "node_modules"];

struct Reach {
    /// Where the program at hand starts.
    folder: PathBuf,
    visited: BTreeSet<PathBuf>,
    texts: Vec<String>,
    bytes_read: usize,
}

/// The scenario's own text comes with them. A file that cannot be read here is left out, which
/// leaves its values masked: the program that needs it says what is wrong with it.
pub(super) fn texts_of(scenario: &Scenario) -> Vec<String> {
    let sources = scenario.sources();
    let mut reach = Reach {
        folder: PathBuf::new(),
        visited: sources
            .iter()
            .flat_map(|it| it.path.canonicalize())
            .collect(),
        texts: sources.iter().map(|it| it.text.clone()).collect(),
        bytes_read: 0,
    };
    for (words, folder) in scenario.program_arguments() {
        let folder = scenario.files.folder.join(folder);
        reach.folder = folder.clone();
        let words: Vec<&str> = words.iter().map(|word| word.0.as_str()).collect();
        reach.add_named_in(&words.join(" "), &folder);
        // A name may have a space.
        for word in words {
            let value = word.rsplit('=').next().unwrap_or(word);
            reach.add_path(value, &folder);
        }
    }
    if scenario.path().ends_with(FILE_NAME) {
        reach.folder = scenario.files.folder.clone();
        reach.add(&scenario.files.folder.join("."));
    }
    reach.texts
}

fn is_manifest(name: &str) -> bool {
    MANIFEST_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_chart_or_kustomization(folder: &Path) -> bool {
    let mut marks = KUSTOMIZATIONS.iter().chain(&["Chart.yaml"]);
    marks.any(|name| folder.join(name).is_file())
}

fn is_worth_a_look(entry: &DirEntry) -> bool {
    let is_built = BUILD_FOLDERS.iter().any(|name| entry.file_name() == *name);
    entry.depth() == 0 || !(is_built || is_by_product(entry.path()))
}

impl Reach {
    fn add(&mut self, path: &Path) {
        let walk = WalkDir::new(path).follow_links(true).into_iter();
        for entry in walk.filter_entry(is_worth_a_look).flatten() {
            let is_small_file = |it: fs::Metadata| it.is_file() && it.len() <= MAX_FILE_BYTES;
            if self.bytes_read > MAX_TOTAL_BYTES {
                return;
            }
            if entry.metadata().is_ok_and(is_small_file)
                && entry
                    .path()
                    .canonicalize()
                    .is_ok_and(|it| self.visited.insert(it))
                && let Ok(bytes) = fs::read(entry.path())
            {
                self.add_file(entry.path(), bytes);
            }
        }
    }

    fn add_file(&mut self, path: &Path, bytes: Vec<u8>) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.bytes_read += bytes.len();
        let texts = texts_in(&name, bytes, MAX_ARCHIVE_DEPTH);
        let folder = self.folder.clone();
        for text in &texts {
            if KUSTOMIZATIONS.contains(&&*name) || name == "Chart.yaml" {
                self.add_named_in(text, path.parent().unwrap_or(&folder));
            } else if text.starts_with("#!") || name.ends_with(".sh") {
                self.add_named_in(text, &folder);
            }
        }
        self.texts.extend(texts);
    }

    /// Adds the words of a command or a file that are paths.
    fn add_named_in(&mut self, text: &str, folder: &Path) {
        // What an earlier run wrote there is not the user's.
        static OUTPUT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?:>|\btee(?: -a)?) *["']?([^\s"';|&)]+)"#));
        for output in OUTPUT.captures_iter(text) {
            self.visited.extend(folder.join(&output[1]).canonicalize());
        }
        let is_separator = |c: char| c.is_whitespace() || "\"'=,;:<>()[]|&".contains(c);
        let mut previous = "";
        for word in text.split(is_separator).filter(|word| !word.is_empty()) {
            // Helm names a chart beside another with `file://`.
            self.add_path(word.strip_prefix("//").unwrap_or(word), folder);
            if matches!(previous, "-f" | "--filename") {
                for path in entries_of(&folder.join(word)).unwrap_or_default() {
                    if is_manifest(&path.to_string_lossy()) {
                        self.add(&path);
                    }
                }
            }
            previous = word;
        }
    }

    /// A hidden file, or one elsewhere, counts only as a manifest, a chart or a kustomization.
    /// Any other, such as `.env` or `../key`, is where secrets are kept.
    fn add_path(&mut self, written: &str, folder: &Path) {
        let path = folder.join(written);
        let name = written.strip_prefix("./").unwrap_or(written);
        let is_inside = !name.is_empty() && !name.starts_with(['/', '.']) && !name.contains("/.");
        if is_inside
            || is_manifest(name)
            || (!written.is_empty() && is_chart_or_kustomization(&path))
        {
            self.add(&path);
        }
    }
}

/// A file's text, or those of the files in a packaged chart.
fn texts_in(name: &str, bytes: Vec<u8>, depth: usize) -> Vec<String> {
    if !name.ends_with(".tgz") || depth == 0 {
        return Vec::from_iter(decode_text(Path::new(name), bytes).ok());
    }
    let mut archive = tar::Archive::new(GzDecoder::new(&bytes[..]).take(MAX_FILE_BYTES));
    let mut texts = Vec::new();
    for mut entry in archive
        .entries()
        .into_iter()
        .flatten()
        .map_while(Result::ok)
    {
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let mut bytes = Vec::new();
        if entry.read_to_end(&mut bytes).is_ok() {
            texts.extend(texts_in(&name, bytes, depth - 1));
        }
    }
    texts
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, write::GzEncoder};
    use rstest::rstest;

    use super::*;

    fn packaged(text: &str) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive
            .append_data(&mut header, "db/values.yaml", text.as_bytes())
            .unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[rstest]
    #[case("kubectl: {args: [apply, --filename=input.yaml]}", &["input"])]
    #[case("exec: {command: [sh, -c, 'kubectl apply -f input.yaml | jq .']}", &["input"])]
    #[case("exec: {command: [./deploy.sh]}", &["input"])]
    #[case("kubectl: {args: [apply, -k, overlay]}", &["base"])]
    #[case("helm: {args: [install, a, ../chart]}", &["values", "dependency"])]
    #[case("kubectl: {args: [apply, -f, ../more]}", &["more"])]
    #[case("kubectl: {args: [create, secret, --from-env-file=.env, --from-file=../key]}", &[])]
    #[case("exec: {command: [sh, -c, 'render > input.yaml; kubectl apply -f input.yaml']}", &[])]
    fn a_programs_files_are_reached(#[case] step: &str, #[case] expected: &[&str]) {
        let root = tempfile::tempdir().unwrap();
        let scenario = format!("apiVersion: skewer/v1\nkind: Scenario\nsteps: [{{{step}}}]");
        for (name, bytes) in [
            ("scenarios/a.scenario.yaml", scenario.as_bytes()),
            ("scenarios/input.yaml", b"in-input"),
            ("scenarios/deploy.sh", b"kubectl apply -f input.yaml; cd .."),
            (
                "scenarios/overlay/kustomization.yaml",
                b"resources: [../../base]",
            ),
            ("base/kustomization.yaml", b"in-base"),
            ("chart/Chart.yaml", b""),
            ("chart/values.yaml", b"in-values"),
            ("chart/charts/db.tgz", &packaged("in-dependency")),
            ("scenarios/.env", b"in-secret"),
            ("key", b"in-secret"),
            ("more/a.yaml", b"in-more"),
            ("chart/old.snap", b"in-snapshot"),
        ] {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        let scenario = Scenario::load(root.path().join("scenarios/a.scenario.yaml")).unwrap();
        let mut found = vec![
            "input",
            "base",
            "values",
            "dependency",
            "more",
            "secret",
            "snapshot",
        ];
        found.retain(|name| scenario.spelled().has(&format!("in-{name}")));
        assert_eq!(found, expected);
    }
}
