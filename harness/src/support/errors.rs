//! Errors as text.

use std::error::Error;

/// An error and all that caused it, on one line. HTTP libraries keep the telling part at the
/// bottom.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let mut texts: Vec<String> = std::iter::successors(Some(error), |&error| error.source())
        .map(ToString::to_string)
        .collect();
    texts.dedup_by(|inner, outer| outer.contains(inner.as_str()));
    texts.join(": ")
}
