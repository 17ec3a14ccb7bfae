//! Proves that a new rule refuses nothing of the old release. Most new rules are about a new field
//! or a new word of an enum, or loosen an old rule.
//!
//! It splits the old release's values into cases, by which fields are set and to which of the rules'
//! literals, and evaluates the rules in each. Whatever it does not understand may be anything, so
//! it can fail to prove a rule but not prove a wrong one.

use std::collections::BTreeMap;

use ::cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use serde_json::Value;

use super::{cel, literals_in};
use crate::{
    check::{
        compare::ENVELOPE,
        schema::{RULES, is_open, is_required, properties},
    },
    model::Json,
};

const MAX_CASES: usize = 4096;

/// Whether `rule`, which `new` has, holds for every value and every edit that `old` accepts.
pub(in crate::check) fn always_holds(rule: &Value, old: &Value, new: &Value) -> bool {
    let compiled = |rule: &Value| cel::compiled(rule["rule"].text());
    let Some(program) = compiled(rule).filter(|_| rule["optionalOldSelf"] != true) else {
        return false;
    };
    let premises = old[RULES]
        .items()
        .iter()
        .filter(|it| !cel::is_transition(it));
    let sources = premises.clone().chain([rule]).map(|it| it["rule"].text());
    let mut words: Vec<Value> = sources.flat_map(literals_in).collect();
    words.retain(Value::is_string);
    let premises: Vec<_> = premises.filter_map(compiled).collect();

    let mut open = vec![BTreeMap::new()];
    for _ in 0..MAX_CASES {
        let Some(facts) = open.pop() else {
            return true;
        };
        let case = Case {
            old,
            new,
            words: &words,
            facts,
        };
        let premises = premises.iter().map(|it| &it.expression().expr);
        match case.is_settled(&program.expression().expr, premises) {
            Ok(true) => {}
            Ok(false) => return false,
            Err(Split { field, terms }) => open.extend(terms.into_iter().map(|term| {
                let mut facts = case.facts.clone();
                facts.insert(field.clone(), term);
                facts
            })),
        }
    }
    false
}

/// What a field or an expression is in one case.
#[derive(Clone, Debug, PartialEq)]
enum Term {
    Is(Value),
    /// A text that is none of the rules' literals.
    OtherText,
    /// Set, to anything.
    Present,
    Absent,
    /// Anything, or an error.
    Unknown,
}

impl Term {
    fn truth(&self) -> Option<bool> {
        match self {
            Self::Is(value) => value.as_bool(),
            _ => None,
        }
    }

    fn of_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::Unknown, |it| Self::Is(it.into()))
    }

    fn number(&self) -> Option<i64> {
        match self {
            Self::Is(value) => value.as_i64(),
            _ => None,
        }
    }
}

/// A field that the case says nothing of yet, and all that it can be.
struct Split {
    field: String,
    terms: Vec<Term>,
}

/// `self`, `oldSelf` or a field in one, with both its schemas.
struct Place<'a> {
    name: String,
    old: &'a Value,
    new: &'a Value,
    term: Term,
}

struct Case<'a> {
    old: &'a Value,
    new: &'a Value,
    words: &'a [Value],
    facts: BTreeMap<String, Term>,
}

impl<'a> Case<'a> {
    /// Whether the rule holds here, or the old release refuses this case.
    fn is_settled<'e>(
        &self,
        rule: &Expr,
        premises: impl Iterator<Item = &'e Expr>,
    ) -> Result<bool, Split> {
        if self.term(rule)?.truth() == Some(true) {
            return Ok(true);
        }
        let mut split = None;
        for premise in premises {
            match self.term(premise) {
                Ok(term) if term.truth() == Some(false) => return Ok(true),
                Ok(_) => {}
                Err(needed) => split = split.or(Some(needed)),
            }
        }
        split.map_or(Ok(false), Err)
    }

    fn term(&self, expr: &Expr) -> Result<Term, Split> {
        Ok(match expr {
            Expr::Literal(LiteralValue::Boolean(flag)) => Term::Is((**flag).into()),
            Expr::Literal(LiteralValue::Int(number)) => Term::Is((**number).into()),
            Expr::Literal(LiteralValue::String(text)) => Term::Is(text.inner().into()),
            Expr::Call(call) if call.target.is_none() => self.call(call)?,
            Expr::Select(select) if select.test => {
                match self
                    .field(&select.operand.expr, &select.field)?
                    .map(|it| it.term)
                {
                    None | Some(Term::Unknown) => Term::Unknown,
                    Some(term) => Term::Is((term != Term::Absent).into()),
                }
            }
            _ => match self.place(expr)? {
                Some(place) if place.term != Term::Absent => place.term,
                _ => Term::Unknown,
            },
        })
    }

    fn call(&self, call: &CallExpr) -> Result<Term, Split> {
        let arguments: Vec<&Expr> = call.args.iter().map(|it| &it.expr).collect();
        let truth = match (call.func_name.as_str(), &arguments[..]) {
            (operators::CONDITIONAL, [condition, then, otherwise]) => {
                return match self.term(condition)?.truth() {
                    Some(holds) => self.term(if holds { then } else { otherwise }),
                    None => Ok(Term::Unknown),
                };
            }
            (operators::LOGICAL_NOT, [inner]) => self.term(inner)?.truth().map(|it| !it),
            (operators::LOGICAL_OR, sides) => decided_by(true, sides, |it| self.truth(it))?,
            (operators::LOGICAL_AND, sides) => decided_by(false, sides, |it| self.truth(it))?,
            (operators::EQUALS, [left, right]) => self.are_equal(left, right)?,
            (operators::NOT_EQUALS, [left, right]) => self.are_equal(left, right)?.map(|it| !it),
            (operators::IN, [left, Expr::List(list)]) => {
                let items: Vec<&Expr> = list.elements.iter().map(|it| &it.expr).collect();
                let is_literal = |item: &&Expr| matches!(item, Expr::Literal(_));
                if items.is_empty() || !items.iter().all(is_literal) {
                    return Ok(Term::Unknown);
                }
                decided_by(true, &items, |item| self.are_equal(left, item))?
            }
            (operator, [left, right]) => {
                let numbers = self.term(left)?.number().zip(self.term(right)?.number());
                return Ok(numbers.map_or(Term::Unknown, |(a, b)| calculated(operator, a, b)));
            }
            _ => None,
        };
        Ok(Term::of_truth(truth))
    }

    fn truth(&self, expr: &Expr) -> Result<Option<bool>, Split> {
        Ok(self.term(expr)?.truth())
    }

    fn are_equal(&self, left: &Expr, right: &Expr) -> Result<Option<bool>, Split> {
        Ok(match (self.term(left)?, self.term(right)?) {
            (Term::Is(left), Term::Is(right)) => Some(left == right),
            (Term::Is(word), Term::OtherText) | (Term::OtherText, Term::Is(word)) => {
                self.words.contains(&word).then_some(false)
            }
            _ => None,
        })
    }

    fn place(&self, expr: &Expr) -> Result<Option<Place<'a>>, Split> {
        match expr {
            Expr::Ident(name) if name == "self" || name == "oldSelf" => {
                let terms = || self.terms_when_set(self.old, self.new);
                self.known(name.clone(), self.old, self.new, terms)
                    .map(Some)
            }
            Expr::Select(select) if !select.test => self.field(&select.operand.expr, &select.field),
            _ => Ok(None),
        }
    }

    fn field(&self, of: &Expr, name: &str) -> Result<Option<Place<'a>>, Split> {
        let Some(parent) = self.place(of)?.filter(|it| it.term == Term::Present) else {
            return Ok(None);
        };
        let mut declared = properties(parent.new).chain(properties(parent.old));
        let Some((name, _)) = declared.find(|(it, _)| cel::escaped(it) == name) else {
            return Ok(None);
        };
        let [old, new] = [parent.old, parent.new].map(|it| &it["properties"][name]);
        // An object has its envelope, whatever its schema declares.
        if name == "metadata" || (old.is_null() && ENVELOPE.contains(&name.as_str())) {
            return Ok(None);
        }
        let terms = || {
            let takes_any_key =
                is_open(parent.old) || !parent.old["additionalProperties"].is_null();
            match (old.is_null(), new.get("default")) {
                (true, _) if takes_any_key => vec![Term::Unknown],
                (true, None) => vec![Term::Absent],
                (true, Some(default)) => vec![term_of(default, new)],
                (false, default) if default != old.get("default") => vec![Term::Unknown],
                (false, None) if !is_required(parent.old, name) => {
                    [self.terms_when_set(old, new), vec![Term::Absent]].concat()
                }
                (false, _) => self.terms_when_set(old, new),
            }
        };
        let path = format!("{}.{}", parent.name, cel::escaped(name));
        self.known(path, old, new, terms).map(Some)
    }

    fn known(
        &self,
        name: String,
        old: &'a Value,
        new: &'a Value,
        terms: impl FnOnce() -> Vec<Term>,
    ) -> Result<Place<'a>, Split> {
        match self.facts.get(&name).cloned() {
            Some(term) => Ok(Place {
                name,
                old,
                new,
                term,
            }),
            None => Err(Split {
                field: name,
                terms: terms(),
            }),
        }
    }

    fn terms_when_set(&self, old: &Value, new: &Value) -> Vec<Term> {
        let is_read_alike = ["type", "format"].iter().all(|key| old[key] == new[key]);
        if !is_read_alike || old["nullable"] == true {
            return vec![Term::Unknown];
        }
        match (old["enum"].items(), old["type"].text()) {
            (all @ [_, ..], "string") => all.iter().map(|it| term_of(it, old)).collect(),
            (_, "boolean") => vec![Term::Is(true.into()), Term::Is(false.into())],
            (_, "string") if old["format"].is_null() => {
                let words = self.words.iter().cloned().map(Term::Is);
                words.chain([Term::OtherText]).collect()
            }
            _ => vec![Term::Present],
        }
    }
}

/// A text in a format reaches a rule as another type, and an object gets defaults of its own.
fn term_of(value: &Value, schema: &Value) -> Term {
    match value {
        Value::Bool(_) | Value::String(_) if schema["format"].is_null() => Term::Is(value.clone()),
        _ => Term::Unknown,
    }
}

/// `||` if `decisive` is true, and else `&&`. In CEL one such side decides, even if another fails.
fn decided_by(
    decisive: bool,
    sides: &[&Expr],
    truth: impl Fn(&Expr) -> Result<Option<bool>, Split>,
) -> Result<Option<bool>, Split> {
    let mut result = Some(!decisive);
    for side in sides {
        match truth(side)? {
            Some(it) if it == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => result = None,
        }
    }
    Ok(result)
}

/// Rules count the fields that are set.
fn calculated(operator: &str, left: i64, right: i64) -> Term {
    match operator {
        operators::ADD => left
            .checked_add(right)
            .map_or(Term::Unknown, |it| Term::Is(it.into())),
        operators::LESS => Term::Is((left < right).into()),
        operators::LESS_EQUALS => Term::Is((left <= right).into()),
        operators::GREATER => Term::Is((left > right).into()),
        operators::GREATER_EQUALS => Term::Is((left >= right).into()),
        _ => Term::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::check::generate::flaws;

    /// The new one adds `fresh`, `usual`, `inner.fresh` and the type C.
    fn schemas(old_rule: &str, rule: &str) -> [Value; 2] {
        let text = json!({"type": "string"});
        let mut old = json!({"type": "object", "required": ["type"], "properties": {
            "type": {"type": "string", "enum": ["A", "B"]},
            "name": text,
            "on": {"type": "boolean"},
            "inner": {"type": "object", "properties": {"name": text}},
        }});
        let mut new = old.clone();
        new["properties"]["type"]["enum"] = json!(["A", "B", "C"]);
        new["properties"]["fresh"] = text.clone();
        new["properties"]["usual"] = json!({"type": "string", "default": "A"});
        new["properties"]["inner"]["properties"]["fresh"] = text;
        old[RULES] = json!([{"rule": old_rule}]);
        new[RULES] = json!([{"rule": rule}]);
        [old, new]
    }

    fn is_proved([old, new]: &[Value; 2]) -> bool {
        always_holds(&new[RULES][0], old, new)
    }

    #[rstest]
    #[case("true", "!(has(self.name) && has(self.fresh))", true)]
    #[case("true", "self.type == 'C' ? has(self.fresh) : !has(self.fresh)", true)]
    #[case("true", "self.type == 'B' ? has(self.fresh) : !has(self.fresh)", false)]
    #[case("true", "!has(self.inner) || !has(self.inner.fresh)", true)]
    #[case("true", "!has(self.inner.fresh)", false)]
    #[case("true", "!has(self.usual) || !has(self.name)", false)]
    #[case("true", "self.usual == 'A' || has(self.name)", true)]
    #[case("true", "has(self.fresh) == has(oldSelf.fresh)", true)]
    #[case("true", "has(self.name) == has(oldSelf.name)", false)]
    #[case(
        "true",
        "(has(self.name) ? 1 : 0) + (has(self.fresh) ? 1 : 0) <= 1",
        true
    )]
    #[case("true", "self.name.size() >= 0 || !has(self.fresh)", true)]
    #[case("true", "self.name != 'x' && !has(self.fresh)", false)]
    #[case("has(self.name)", "has(self.name) || has(self.fresh)", true)]
    #[case(
        "has(self.name) || has(self.on)",
        "has(self.name) || has(self.fresh)",
        false
    )]
    #[case(
        "has(self.name) && self.name in ['a']",
        "self.name in ['a', 'b']",
        true
    )]
    #[case(
        "has(self.name) && self.name in ['a', 'c']",
        "self.name in ['a', 'b']",
        false
    )]
    fn a_rule_is_proved_only_if_nothing_old_breaks_it(
        #[case] old_rule: &str,
        #[case] rule: &str,
        #[case] expected: bool,
    ) {
        assert_eq!(is_proved(&schemas(old_rule, rule)), expected);
    }

    #[test]
    fn an_open_object_may_have_had_the_new_field() {
        let mut both = schemas("true", "!has(self.fresh)");
        both[0]["x-kubernetes-preserve-unknown-fields"] = true.into();
        assert!(!is_proved(&both));
    }

    fn random_rule(rng: &mut Rng, atoms: &[&str], depth: u8) -> String {
        let form = if depth == 0 { 0 } else { rng.u8(..7) };
        if form == 0 {
            return atoms[rng.usize(..atoms.len())].to_owned();
        }
        let [a, b, c] = [(); 3].map(|()| random_rule(rng, atoms, depth - 1));
        match form {
            1 => format!("!({a})"),
            2 => format!("({a} && {b})"),
            3 => format!("({a} ? {b} : {c})"),
            4 => format!("(({a}) != ({b}))"),
            _ => format!("({a} || {b})"),
        }
    }

    #[test]
    fn what_is_proved_holds_for_every_old_object() {
        let atoms = [
            "has(self.name)",
            "has(self.inner)",
            "has(self.inner.name)",
            "self.on",
            "self.name == 'A'",
            "self.type in ['A', 'C']",
            "self.name == self.type",
            "self.type != 'C'",
            "has(self.fresh)",
            "has(self.inner.fresh)",
            "self.usual == self.name",
        ];
        let mut objects = vec![json!({"type": "A"}), json!({"type": "B"})];
        for (field, values) in [
            ("name", json!(["A", "B", "other"])),
            ("on", json!([true, false])),
            ("inner", json!([{}, {"name": "A"}])),
        ] {
            for mut object in objects.clone() {
                for value in values.items() {
                    object[field] = value.clone();
                    objects.push(object.clone());
                }
            }
        }
        let mut rng = Rng::with_seed(0);
        let mut proved = 0;
        for _ in 0..200 {
            let old_rule = random_rule(&mut rng, &atoms[..7], 1);
            let both = schemas(&old_rule, &random_rule(&mut rng, &atoms, 2));
            if !is_proved(&both) {
                continue;
            }
            proved += 1;
            let [old, new] = &both;
            for object in objects.iter().filter(|it| flaws(old, it, None).is_empty()) {
                assert_eq!(flaws(new, object, None), [], "{object} after {old_rule}");
            }
        }
        assert!(proved > 15, "{proved}");
    }
}
