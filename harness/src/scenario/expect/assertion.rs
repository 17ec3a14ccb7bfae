//! A CEL expression over `object`.

use std::{collections::HashMap, fmt, sync::Arc};

use serde_json::Value;

use crate::scenario::{source::Problem, yaml::Node};

const OBJECT: &str = "object";
/// The parser and the interpreter recurse, and a longer expression could overflow the stack.
const MAX_BYTES: usize = 2000;
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Assertion {
    source: String,
    /// `None` while the source has references that are yet to be filled in.
    program: Option<Arc<cel::Program>>,
}

impl Assertion {
    pub(super) fn parse(node: &Node) -> Result<Self, Problem> {
        let source: String = node.decode()?;
        if node.is_template() {
            return Ok(Self {
                source,
                program: None,
            });
        }
        let program = compile(&source).map_err(|message| node.problem(message))?;
        Ok(Self {
            source,
            program: Some(program),
        })
    }

    /// An error says why the expression is neither true nor false of this object.
    pub fn holds_for(&self, object: &Value) -> Result<bool, String> {
        let program = match &self.program {
            Some(program) => program.clone(),
            None => compile(&self.source)?,
        };
        with_deep_stack(|| {
            let mut context = cel::Context::default();
            context.add_variable_from_value(OBJECT, to_cel(object));
            match program.execute(&context) {
                Ok(cel::Value::Bool(holds)) => Ok(holds),
                Ok(other) => Err(format!("a {}, not true or false", other.type_of())),
                Err(error) => Err(format!("an error: {error}")),
            }
        })
    }
}

impl fmt::Display for Assertion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

fn compile(source: &str) -> Result<Arc<cel::Program>, String> {
    if source.len() > MAX_BYTES {
        return Err(format!(
            "this is longer than {MAX_BYTES} bytes, so make it a list of expressions"
        ));
    }
    with_deep_stack(|| {
        let program = cel::Program::compile(source).map_err(|errors| {
            let first = errors.errors.first();
            format!("this is not CEL: {}", first.map_or("", |it| &it.msg))
        })?;
        if !program.references().has_variable(OBJECT) {
            return Err(format!(
                "this does not look at `{OBJECT}`, so it checks nothing"
            ));
        }
        Ok(Arc::new(program))
    })
}

fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, work);
        let joined = thread.map_err(|error| error.to_string())?.join();
        joined.unwrap_or_else(|_| Err("an expression that the CEL library cannot handle".into()))
    })
}

/// Through serde a whole number would be a `uint`. To Kubernetes it is an `int`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => cel::Value::Int(whole),
            None => cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(to_cel)).into(),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| (key.clone(), to_cel(value)));
            entries.collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::{Assertion, MAX_BYTES, compile};

    fn evaluate(source: &str) -> Result<bool, String> {
        let assertion = Assertion {
            source: source.to_owned(),
            program: None,
        };
        assertion.holds_for(&json!({"size": 3, "ratio": 0.5, "tags": ["a", "b"], "spec": {}}))
    }

    #[rstest]
    #[case("object.size + 1 == 4", true)]
    #[case("object.size > 3", false)]
    #[case("object.ratio < 1.0", true)]
    #[case("object.tags.all(tag, tag.matches('^[ab]$'))", true)]
    #[case("has(object.spec.size)", false)]
    fn an_expression_is_true_or_false(#[case] source: &str, #[case] holds: bool) {
        assert_eq!(evaluate(source), Ok(holds));
    }

    #[rstest]
    #[case("object.sise == 3", "No such key: sise")]
    #[case("object.size", "not true or false")]
    #[case("object.size == other", "other")]
    #[case("true", "checks nothing")]
    #[case("self.size == 3", "checks nothing")]
    #[case("object.size ==", "not CEL")]
    #[case("", "not CEL")]
    fn anything_else_is_an_error(#[case] source: &str, #[case] words: &str) {
        let error = evaluate(source).unwrap_err();
        assert!(error.contains(words), "{error}");
    }

    #[test]
    fn deep_expressions_do_not_overflow_the_stack() {
        assert!(compile(&"(".repeat(MAX_BYTES)).is_err());
        let sum = format!("object.size{} > 0", "+1".repeat(MAX_BYTES / 2 - 10));
        assert_ne!(evaluate(&sum), Ok(false));
    }
}
