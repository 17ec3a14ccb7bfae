//! A request that any connection can send.

use http::Method;
use serde_json::Value;

use crate::model::escape;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: impl Into<String>, object: &Value) -> Self {
        Self::new(Method::POST, path).json("application/json", object)
    }

    pub fn merge_patch(path: impl Into<String>, patch: &Value) -> Self {
        Self::new(Method::PATCH, path).json("application/merge-patch+json", patch)
    }

    pub fn apply(path: impl Into<String>, object: &Value) -> Self {
        Self::new(Method::PATCH, path).json("application/apply-patch+yaml", object)
    }

    /// Adds a query parameter, unless `value` is `None`.
    pub fn query<'a>(mut self, name: &str, value: impl Into<Option<&'a str>>) -> Self {
        if let Some(value) = value.into() {
            let separator = if self.path.contains('?') { '&' } else { '?' };
            self.path += &format!("{separator}{name}={}", escape(value));
        }
        self
    }

    /// Sets a header, replacing any of the same name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers
            .retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn json(mut self, content_type: &str, body: &Value) -> Self {
        self.body = body.to_string().into_bytes();
        self.header("content-type", content_type)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text() {
        let request = Request::get(format!("/api/{}", escape("a/b?c#d")))
            .query("fieldManager", "x&force=true")
            .query("absent", None);
        assert_eq!(
            request.path,
            "/api/a%2Fb%3Fc%23d?fieldManager=x%26force%3Dtrue"
        );
    }
}
