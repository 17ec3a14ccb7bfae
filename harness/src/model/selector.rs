//! Field selectors.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::pattern;

/// The name that a selector demands, if it demands one.
pub(super) fn exact_name(selector: &str) -> Option<String> {
    // A backslash keeps a comma or an equals sign in the value.
    static TERM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[^,\\]|\\.)+"));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(.)"));
    let terms = TERM.find_iter(selector).map(|term| term.as_str());
    // The server sorts the terms, and the first that fits decides.
    let term = terms.filter(|it| it.starts_with("metadata.name=")).min()?;
    let value = term.strip_prefix("metadata.name=")?;
    let name = ESCAPE.replace_all(value.strip_prefix('=').unwrap_or(value), "$1");
    let fits_in_a_path = !matches!(&*name, "" | "." | "..") && !name.contains(['/', '%']);
    fits_in_a_path.then(|| name.into_owned())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("metadata.name=a", Some("a"))]
    #[case("status.phase=Running,metadata.name==a", Some("a"))]
    #[case(r"metadata.name=a\,b\=c,x=y", Some("a,b=c"))]
    #[case(r"x=y\,metadata.name=a", None)]
    #[case("metadata.name!=a", None)]
    #[case("metadata.namespace=a", None)]
    #[case("metadata.name=a/b", None)]
    fn a_selector_names_this_object(#[case] selector: &str, #[case] name: Option<&str>) {
        assert_eq!(exact_name(selector).as_deref(), name);
    }
}
