//! Foresees what a validation rule says. It only picks what to send: the server is the judge.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock, Mutex},
};

use cel::{Context, Env, ExecutionError, Program, extensions, objects::OptionalValue};
use regex::Regex;
use serde_json::Value;

use crate::{
    check::schema::member,
    model::Json,
    support::{Locked, pattern},
};

/// A longer rule could overflow the stack.
const MAX_RULE_BYTES: usize = 8000;
/// A rule that compares each item with each would take too long on a longer list.
const MAX_ITEMS: usize = 130;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // Without an extension, the rules that need it are only not foreseen.
    env.add_extension(extensions::strings).ok();
    env.add_extension(extensions::lists).ok();
    Arc::new(env)
});

pub(in crate::check) fn is_transition(rule: &Value) -> bool {
    rule["rule"].text().contains("oldSelf")
}

/// Whether `rule` lets `value` through, which was `before`. `None` if that cannot be foreseen, as
/// with Kubernetes' own functions.
pub(in crate::check) fn holds(
    rule: &Value,
    schema: &Value,
    value: &Value,
    before: Option<&Value>,
) -> Option<bool> {
    let is_optional = rule["optionalOldSelf"] == true;
    if is_transition(rule) && before.is_none() && !is_optional {
        return Some(true);
    }
    let program = compiled(rule["rule"].text())?;
    let mut context = Context::with_env(ENV.clone());
    context.add_variable_from_value("self", typed(value, schema)?);
    if is_transition(rule) {
        let before = before.and_then(|it| typed(it, schema));
        let old_self = if is_optional {
            cel::Value::Opaque(Arc::new(
                before.map_or(OptionalValue::none(), OptionalValue::of),
            ))
        } else {
            before?
        };
        context.add_variable_from_value("oldSelf", old_self);
    }
    // The library panics on some rules that the server takes.
    match catch_unwind(AssertUnwindSafe(|| program.execute(&context))).ok()? {
        Ok(cel::Value::Bool(holds)) => Some(holds),
        // The server refuses a value on which a rule fails to evaluate.
        Err(
            ExecutionError::NoSuchKey(_)
            | ExecutionError::FunctionError { .. }
            | ExecutionError::IndexOutOfBounds(_)
            | ExecutionError::DivisionByZero(_),
        ) => Some(false),
        _ => None,
    }
}

pub(super) fn compiled(source: &str) -> Option<Arc<Program>> {
    static PROGRAMS: LazyLock<Mutex<HashMap<String, Option<Arc<Program>>>>> =
        LazyLock::new(Mutex::default);
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b__([a-z]+)__\b"));
    if source.len() > MAX_RULE_BYTES {
        return None;
    }
    if let Some(known) = PROGRAMS.locked().get(source) {
        return known.clone();
    }
    let compile = || ENV.compile(&KEYWORD.replace_all(source, "$1")).ok();
    let program = catch_unwind(compile).ok().flatten().map(Arc::new);
    PROGRAMS.locked().insert(source.to_owned(), program.clone());
    program
}

/// The value as the server hands it to a rule.
fn typed(value: &Value, schema: &Value) -> Option<cel::Value> {
    Some(match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) if schema["type"] != "number" => cel::Value::Int(whole),
            _ => cel::Value::Float(number.as_f64()?),
        },
        Value::String(text) => match schema["format"].text() {
            "duration" => converted("duration(text)", text)?,
            "date-time" => converted("timestamp(text)", text)?,
            _ => text.as_str().into(),
        },
        Value::Array(items) if items.len() > MAX_ITEMS => return None,
        Value::Array(items) => {
            let items = items.iter().map(|item| typed(item, &schema["items"]));
            items.collect::<Option<Vec<_>>>()?.into()
        }
        Value::Object(fields) => {
            let mut entries = HashMap::new();
            for (name, field) in fields {
                let is_declared = schema["properties"].get(name).is_some();
                let key = if is_declared {
                    escaped(name)
                } else {
                    name.clone()
                };
                if !field.is_null() {
                    entries.insert(key, typed(field, member(schema, name))?);
                }
            }
            entries.into()
        }
    })
}

fn converted(conversion: &str, text: &str) -> Option<cel::Value> {
    let mut context = Context::with_env(ENV.clone());
    context.add_variable_from_value("text", text);
    compiled(conversion)?.execute(&context).ok()
}

/// A field's name as a rule writes it.
pub(super) fn escaped(name: &str) -> String {
    name.replace("__", "__underscores__")
        .replace('.', "__dot__")
        .replace('-', "__dash__")
        .replace('/', "__slash__")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("self.size + 1 == 4 && self.ratio < 2.0", Some(true))]
    #[case("self.__namespace__ == self.a__dash__b", Some(true))]
    #[case("self.wait > duration('2m')", Some(false))]
    #[case("self.missing != 'x'", Some(false))]
    #[case("self.?missing.orValue('').lowerAscii() == ''", Some(true))]
    #[case("self == oldSelf", Some(true))]
    #[case("isURL(self.__namespace__)", None)]
    #[case("self ==", None)]
    fn a_rule_is_foreseen_as_the_server_reads_it(
        #[case] rule: &str,
        #[case] expected: Option<bool>,
    ) {
        let schema = json!({"properties": {
            "ratio": {"type": "number"},
            "wait": {"format": "duration"},
            "a-b": {},
        }});
        let value = json!({"size": 3, "ratio": 1, "wait": "1m", "namespace": "x", "a-b": "x"});
        assert_eq!(
            holds(&json!({"rule": rule}), &schema, &value, None),
            expected
        );
    }

    #[test]
    fn an_optional_old_self_is_asked_about_a_new_object_too() {
        let rule = json!({"rule": "oldSelf.hasValue() || self > 1", "optionalOldSelf": true});
        assert_eq!(holds(&rule, &Value::Null, &json!(1), None), Some(false));
        assert_eq!(
            holds(&rule, &Value::Null, &json!(1), Some(&json!(1))),
            Some(true)
        );
    }
}
