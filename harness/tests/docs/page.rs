//! As much of Markdown as the manual uses: fenced blocks, headings, links and code spans.

use std::{fmt, fs, path::Path, sync::LazyLock};

use regex::Regex;

/// The first column of its tables has what skewer prints.
pub const TROUBLESHOOTING: &str = "docs/troubleshooting.md";

static FENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"^( *)(`{3,}|~{3,})([^`]*)$"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| regex("^#+ (.+)"));
static CODE: LazyLock<Regex> = LazyLock::new(|| regex("``(.+?)``|`([^`]+)`"));
/// An inline link, the definition of a reference, or an HTML attribute.
static LINK: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:\]\(|^\[[^\]]+\]: |\b(?:src|href)=")([^\s)"]+)"#));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Page {
    /// From the repository's root.
    pub path: String,
    pub blocks: Vec<Block>,
    /// The lines outside the blocks, with their numbers.
    prose: Vec<(usize, String)>,
}

pub struct Block {
    pub line: usize,
    pub language: String,
    /// The words after the language.
    pub marks: Vec<String>,
    pub text: String,
}

pub struct Link {
    pub line: usize,
    /// From the repository's root.
    pub file: String,
    pub anchor: Option<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let mut paths = vec!["README.md".to_owned(), "CONTRIBUTING.md".to_owned()];
        for entry in fs::read_dir(repository().join("docs")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if name.ends_with(".md") {
                paths.push(format!("docs/{name}"));
            }
        }
        paths.sort();
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub fn read(path: &str) -> Self {
        let source = fs::read_to_string(repository().join(path)).unwrap();
        let mut lines = (1..).zip(source.lines());
        let mut blocks = Vec::new();
        let mut prose = Vec::new();
        while let Some((number, line)) = lines.next() {
            let Some(opening) = FENCE.captures(line) else {
                prose.push((number, line.to_owned()));
                continue;
            };
            let (_, [indent, fence, info]) = opening.extract();
            let mut text = String::new();
            loop {
                let Some((_, line)) = lines.next() else {
                    panic!("{path}:{number}: this block is never closed");
                };
                if line.trim() == fence {
                    break;
                }
                text += line.strip_prefix(indent).unwrap_or(line);
                text.push('\n');
            }
            let mut words = info.split_whitespace().map(str::to_owned);
            blocks.push(Block {
                line: number,
                language: words.next().unwrap_or_default().to_lowercase(),
                marks: words.collect(),
                text,
            });
        }
        Self {
            path: path.to_owned(),
            blocks,
            prose,
        }
    }

    pub fn headings(&self) -> impl Iterator<Item = (usize, &str)> {
        let prose = self.prose.iter();
        prose.filter_map(|(number, line)| Some((*number, HEADING.captures(line)?.get(1)?.as_str())))
    }

    /// As GitHub derives them from the headings.
    pub fn anchors(&self) -> Vec<String> {
        let mut anchors = Vec::new();
        for (_, heading) in self.headings() {
            let mut plain = heading.to_lowercase().replace(' ', "-");
            plain.retain(|it| it.is_alphanumeric() || it == '-' || it == '_');
            let mut anchor = plain.clone();
            let mut repeats = 0;
            while anchors.contains(&anchor) {
                repeats += 1;
                anchor = format!("{plain}-{repeats}");
            }
            anchors.push(anchor);
        }
        anchors
    }

    /// Those that stay in the repository.
    pub fn links(&self) -> Vec<Link> {
        let mut links = Vec::new();
        for (number, line) in &self.prose {
            for found in LINK.captures_iter(&CODE.replace_all(line, "")) {
                let target = &found[1];
                if target.contains("://") {
                    continue;
                }
                let (file, anchor) = match target.split_once('#') {
                    Some((file, anchor)) => (file, Some(anchor.to_owned())),
                    None => (target, None),
                };
                let file = match file {
                    "" => self.path.clone(),
                    _ => Path::new(&self.path)
                        .with_file_name(file)
                        .display()
                        .to_string(),
                };
                links.push(Link {
                    line: *number,
                    file,
                    anchor,
                });
            }
        }
        links
    }

    /// Whatever a reader may paste into a shell: blocks and code spans.
    pub fn scripts(&self) -> Vec<(usize, String)> {
        let mut scripts = Vec::new();
        for block in &self.blocks {
            match block.language.as_str() {
                "sh" | "bash" | "shell" => scripts.push((block.line, block.text.clone())),
                "console" => {
                    let typed = block.text.lines().filter_map(|it| it.strip_prefix("$ "));
                    scripts.extend(typed.map(|it| (block.line, it.to_owned())));
                }
                _ => {}
            }
        }
        scripts.extend(
            self.code()
                .into_iter()
                .map(|(line, it)| (line, it.to_owned())),
        );
        scripts
    }

    /// The code spans, without the messages that the page on troubleshooting quotes.
    pub fn code(&self) -> Vec<(usize, &str)> {
        let mut found = Vec::new();
        for (number, line) in &self.prose {
            let line = match first_cell(line) {
                Some(cell) if self.path == TROUBLESHOOTING => &line[cell.len()..],
                _ => line,
            };
            found.extend(code_spans(line).map(|it| (*number, it)));
        }
        found
    }

    pub fn code_in_first_column(&self) -> Vec<(usize, &str)> {
        let mut found = Vec::new();
        for (number, line) in &self.prose {
            if let Some(cell) = first_cell(line) {
                found.extend(code_spans(cell).map(|it| (*number, it)));
            }
        }
        found
    }
}

/// The start of a table's row, up to the second cell.
fn first_cell(line: &str) -> Option<&str> {
    let (cell, _) = line.split_once(" | ")?;
    cell.starts_with('|').then_some(cell)
}

fn code_spans(line: &str) -> impl Iterator<Item = &str> {
    CODE.find_iter(line)
        .map(|it| it.as_str().trim_matches('`').trim())
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.anchor {
            Some(anchor) => write!(f, "{}#{anchor}", self.file),
            None => f.write_str(&self.file),
        }
    }
}
