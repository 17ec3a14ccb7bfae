//! CRDs and samples from files, folders, charts, kustomizations and standard input.

mod contents;
mod documents;
mod kustomize;
mod origin;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use walkdir::{DirEntry, WalkDir};

use self::kustomize::Ingredients;
pub(crate) use self::origin::{Place, Release};
use crate::scenario::{Problem, Source, entries_of, has_yaml_name, is_hidden};

const CRD_KIND: &str = "CustomResourceDefinition";

/// The texts that some paths stand for.
#[derive(Default)]
pub(crate) struct Input {
    texts: Vec<Text>,
    /// For the caller to render and add.
    pub charts: Vec<PathBuf>,
    /// For the caller to build and add.
    pub kustomizations: Vec<PathBuf>,
    /// Samples are taken as they lie.
    builds_kustomizations: bool,
    /// A line for each thing that was passed over, and may have been meant to be read.
    pub passed_over: Vec<String>,
    visited: HashSet<PathBuf>,
}

struct Text {
    source: Arc<Source>,
    made_from: MadeFrom,
}

enum MadeFrom {
    Nothing,
    Chart(PathBuf),
    Kustomization(Ingredients),
    /// A file beside a kustomization that does not take it.
    LeftOut,
}

impl Input {
    pub fn of_release(paths: &[PathBuf]) -> Result<Self, Problem> {
        let mut input = Self::gather(paths, true)?;
        let is_raw =
            |path: &&PathBuf| kustomize::file_in(path).is_none() && !input.charts.contains(path);
        let mut warnings = paths
            .iter()
            .filter(is_raw)
            .filter_map(|it| kustomize::warning_for(it));
        let first = warnings.next();
        input.passed_over.extend(first);
        Ok(input)
    }

    pub fn of_samples(paths: &[PathBuf]) -> Result<Self, Problem> {
        Self::gather(paths, false)
    }

    fn gather(paths: &[PathBuf], builds_kustomizations: bool) -> Result<Self, Problem> {
        let mut input = Self {
            builds_kustomizations,
            ..Self::default()
        };
        for path in paths {
            let is_new = !path
                .canonicalize()
                .is_ok_and(|it| input.visited.contains(&it));
            let before = input.count();
            input.add(path)?;
            if is_new && paths.len() > 1 && input.count() == before {
                input.passed_over.push(format!(
                    "there is nothing more to read in {}",
                    path.display()
                ));
            }
        }
        Ok(input)
    }

    fn count(&self) -> usize {
        self.texts.len() + self.charts.len() + self.kustomizations.len()
    }

    fn add_text(&mut self, source: Arc<Source>, made_from: MadeFrom) {
        self.texts.push(Text { source, made_from });
    }

    pub fn add_rendered(&mut self, chart: &Path, source: Arc<Source>) {
        self.add_text(source, MadeFrom::Chart(chart.to_owned()));
    }

    pub fn add_built(&mut self, folder: &Path, source: Arc<Source>) {
        let ingredients = Ingredients::of(folder);
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|it| it.depth() == 0 || !is_hidden(it.path()));
        for file in entries
            .flatten()
            .map(DirEntry::into_path)
            .filter(|it| has_yaml_name(it))
        {
            let is_taken = file
                .canonicalize()
                .is_ok_and(|real| ingredients.takes(&real));
            if !is_taken
                && let Ok(source) = Source::read(&file)
                && has_whole_crd(&source)
            {
                self.add_text(source, MadeFrom::LeftOut);
            }
        }
        self.add_text(source, MadeFrom::Kustomization(ingredients));
        // What is left out must not stand in for what is built.
        self.texts
            .sort_by_key(|it| matches!(it.made_from, MadeFrom::LeftOut));
    }

    /// Shows the files under `folder`, which is skewer's own, as `prefix` and their path in it.
    pub fn show_as(&mut self, folder: &Path, prefix: &str) {
        let folder = format!("{}/", folder.display());
        let rename = |source: &mut Arc<Source>| {
            let name = source.path.to_string_lossy().replacen(&folder, prefix, 1);
            *source = Source::new(name, source.text.as_str());
        };
        for text in &mut self.texts {
            rename(&mut text.source);
            match &mut text.made_from {
                MadeFrom::Kustomization(it) => it
                    .resources
                    .iter_mut()
                    .chain(&mut it.patches)
                    .for_each(rename),
                chart @ MadeFrom::Chart(_) => *chart = MadeFrom::Nothing,
                MadeFrom::Nothing | MadeFrom::LeftOut => {}
            }
        }
        for line in &mut self.passed_over {
            *line = line.replace(&folder, prefix);
        }
    }

    fn add(&mut self, path: &Path) -> Result<(), Problem> {
        if path == Path::new("-") {
            let name = Path::new("(standard input)");
            self.add_text(
                Source::read_from(name, Ok(std::io::stdin()))?,
                MadeFrom::Nothing,
            );
            return Ok(());
        }
        // A link may lead back to where it is.
        if let Ok(real) = path.canonicalize()
            && !self.visited.insert(real)
        {
            return Ok(());
        }
        if path.join("Chart.yaml").is_file() || is_packed_chart(path) {
            self.charts.push(path.to_owned());
        } else if self.builds_kustomizations
            && kustomize::file_in(path).is_some()
            && Ingredients::of(path).has_crd()
        {
            self.kustomizations.push(path.to_owned());
        } else if path.is_dir() {
            for entry in entries_of(path)?.iter().filter(|it| !is_hidden(it)) {
                self.add_entry(entry)?;
            }
        } else {
            self.add_text(Source::read(path)?, MadeFrom::Nothing);
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &Path) -> Result<(), Problem> {
        if entry.is_dir() || has_yaml_name(entry) {
            return self.add(entry);
        }
        let name = entry.display();
        if let Err(error) = entry.metadata() {
            self.passed_over
                .push(format!("{name} is not searched: {error}"));
        } else if is_packed_chart(entry) {
            self.passed_over.push(format!(
                "{name} is not read: a packed chart is, if you name it"
            ));
        }
        Ok(())
    }
}

fn has_whole_crd(source: &Source) -> bool {
    [CRD_KIND, "openAPIV3Schema", "plural"]
        .iter()
        .all(|it| source.text.contains(it))
}

pub(crate) fn is_packed_chart(path: &Path) -> bool {
    path.is_file()
        && path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("tgz"))
}

pub(crate) fn is_kustomization(folder: &Path) -> bool {
    kustomize::file_in(folder).is_some()
}
