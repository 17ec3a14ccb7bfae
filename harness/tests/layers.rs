//! A folder of `src` imports only from those above it in the table of docs/architecture.md.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{collections::BTreeSet, fs, path::Path};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use rstest::rstest;
use walkdir::WalkDir;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const ARCHITECTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/architecture.md");

/// It is compiled only for unit tests, which may be anywhere.
const TEST_HELPERS: &str = "testing";

/// The first column of the table of layers.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(ARCHITECTURE).unwrap();
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| In `harness/src`"));
    let rows = table.skip(2).take_while(|line| line.starts_with('|'));
    rows.map(|row| row.split('`').nth(1).unwrap().to_owned())
        .collect()
}

/// The names in the crate's root that some code reaches, by `crate::` or by `super::`.
#[derive(Default)]
struct RootNames(BTreeSet<String>);

impl RootNames {
    /// `depth` is how many modules the code is below the root.
    fn in_code(code: &str, depth: usize) -> BTreeSet<String> {
        let mut names = Self::default();
        names.scan(code.parse().unwrap(), depth);
        names.0
    }

    fn scan(&mut self, stream: TokenStream, depth: usize) {
        let tokens: Vec<TokenTree> = stream.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            if let TokenTree::Group(group) = token {
                let is_module = index >= 2 && is(&tokens[index - 2], "mod");
                self.scan(group.stream(), depth + usize::from(is_module));
            } else if let Some(rest) = after("crate", &tokens[index..]) {
                self.follow(rest, 0);
            } else if is(token, "super") {
                self.follow(&tokens[index..], depth);
            }
        }
    }

    /// Follows the rest of a path that has come to a module at `depth`.
    fn follow(&mut self, path: &[TokenTree], depth: usize) {
        if let Some(rest) = after("super", path) {
            return self.follow(rest, depth.saturating_sub(1));
        }
        match path.first() {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
                let tokens: Vec<TokenTree> = group.stream().into_iter().collect();
                for branch in tokens.split(|token| is(token, ",")) {
                    self.follow(branch, depth);
                }
            }
            Some(name) if depth == 0 => {
                self.0.insert(name.to_string());
            }
            _ => {}
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// What follows `keyword::`, if the tokens begin with that.
fn after<'a>(keyword: &str, tokens: &'a [TokenTree]) -> Option<&'a [TokenTree]> {
    match tokens {
        [first, colon, _, rest @ ..] if is(first, keyword) && is(colon, ":") => Some(rest),
        _ => None,
    }
}

fn depth_of(file: &Path) -> usize {
    let parts = file.strip_prefix(SOURCE).unwrap().components().count();
    parts - usize::from(file.ends_with("mod.rs"))
}

#[test]
fn the_table_has_every_folder_once() {
    let mut folders = Vec::new();
    for entry in fs::read_dir(SOURCE).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if !["lib.rs", "main.rs", "testing.rs"].contains(&name.as_str()) {
            folders.push(name);
        }
    }
    let mut layers = layers();
    folders.sort();
    layers.sort();
    assert_eq!(layers, folders);
}

#[test]
fn no_folder_imports_from_a_later_layer() {
    let layers = layers();
    let mut offences = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        for entry in WalkDir::new(Path::new(SOURCE).join(layer)) {
            let file = entry.unwrap().into_path();
            if file.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let code = fs::read_to_string(&file).unwrap();
            // A name that the root re-exports is refused too, since it hides where it is from.
            for name in RootNames::in_code(&code, depth_of(&file)) {
                if !layers[..=index].contains(&name) && name != TEST_HELPERS {
                    offences.push(format!("{} uses crate::{name}", file.display()));
                }
            }
        }
    }
    assert!(offences.is_empty(), "{}", offences.join("\n"));
}

#[rstest]
#[case::tree("use crate::{a::{self, B}, c::D as E};", &["a", "c"])]
#[case::in_a_body("fn f() { vec![crate::a::g()]; }", &["a"])]
#[case::in_a_macro("macro_rules! m { () => { $crate::a::g() } }", &["a"])]
#[case::glob("use crate::*;", &["*"])]
#[case::sibling("use super::a::B;", &[])]
#[case::through_the_root("use super::super::a::B;", &["a"])]
#[case::through_a_tree("use super::{b, super::{a::B}};", &["a"])]
#[case::from_an_inner_module("mod tests { use super::super::a; }", &[])]
#[case::only_words("pub(crate) fn f() { \"crate::a\"; } // crate::b", &[])]
fn every_way_to_the_root_is_seen(#[case] code: &str, #[case] expected: &[&str]) {
    assert_eq!(Vec::from_iter(RootNames::in_code(code, 2)), expected);
}
