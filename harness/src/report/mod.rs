//! Turns a suite's events and reports into text for people, JSON, JUnit and a web page.

pub(crate) mod check;
mod counts;
mod exit;
mod failure;
pub(crate) mod html;
mod json;
mod junit;
mod summary;
mod sweep;
mod table;
mod terminal;

pub(crate) use self::{exit::Exit, json::json, junit::junit, summary::summary, terminal::Terminal};
