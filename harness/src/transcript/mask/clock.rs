//! Whether a time came from the clock during this run. One that is far from now did not.

use std::time::UNIX_EPOCH;

use k8s_openapi::jiff::{civil::DateTime, tz::TimeZone};

/// Enough for any time zone, and for a long run.
const NEAR_SECONDS: u64 = 2 * DAY_SECONDS as u64;
const DAY_SECONDS: i64 = 24 * 60 * 60;

pub(super) fn is_near(unix_seconds: i64) -> bool {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    unix_seconds.abs_diff(now as i64) < NEAR_SECONDS
}

/// Such as a certificate's expiry, which is some days from now. A person would write midnight.
fn is_near_or_ahead(unix_seconds: i64) -> bool {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    is_near(unix_seconds) || (unix_seconds > now as i64 && unix_seconds % DAY_SECONDS != 0)
}

fn seconds_of(format: &str, text: &str) -> Option<i64> {
    let time = DateTime::strptime(format, text).ok()?;
    Some(time.to_zoned(TimeZone::UTC).ok()?.timestamp().as_second())
}

/// A text that starts like `2001-02-03` or `2001/02/03`, with the time of day after one character.
fn seconds_of_date(text: &str) -> Option<i64> {
    let digits: String = text.chars().take(19).filter(char::is_ascii_digit).collect();
    seconds_of("%Y%m%d%H%M%S", &digits)
}

fn seconds_in_words(day: &str, month: &str, year: &str, time: &str) -> Option<i64> {
    seconds_of("%d %b %Y %H:%M:%S", &format!("{day} {month} {year} {time}"))
}

/// An object's own fields have such times, so one that lies far ahead is data.
pub(super) fn is_near_rfc_3339(text: &str) -> bool {
    seconds_of_date(text).is_some_and(is_near)
}

/// As Go and logs print it: `2001-02-03 04:05:06`.
pub(super) fn is_from_go(text: &str) -> bool {
    seconds_of_date(text).is_some_and(is_near_or_ahead)
}

/// As Helm and `date` print it: `Sat Feb  3 04:05:06 2001`, perhaps with a zone before the year.
pub(super) fn is_from_helm(text: &str) -> bool {
    let [_, month, day, time, .., year] = Vec::from_iter(text.split_whitespace())[..] else {
        return false;
    };
    seconds_in_words(day, month, year, time).is_some_and(is_near_or_ahead)
}

/// As `kubectl describe` and HTTP print it: `Sat, 03 Feb 2001 04:05:06 +0000`.
pub(super) fn is_near_http(text: &str) -> bool {
    let [_, day, month, year, time, _] = Vec::from_iter(text.split_whitespace())[..] else {
        return false;
    };
    seconds_in_words(day, month, year, time).is_some_and(is_near)
}

pub(super) fn is_near_seconds(text: &str) -> bool {
    text.parse().is_ok_and(is_near)
}

/// A CronJob names its Jobs after the minute.
pub(super) fn is_near_minutes(text: &str) -> bool {
    text.parse().is_ok_and(|minutes: i64| is_near(minutes * 60))
}

/// An Event is named after the nanosecond.
pub(super) fn is_near_hex_nanoseconds(text: &str) -> bool {
    i64::from_str_radix(text, 16).is_ok_and(|nanoseconds| is_near(nanoseconds / 1_000_000_000))
}
