//! Evaluates an expression.

use super::{
    Evaluator, Scope,
    code::{Expr, Step},
    value::{Kind, Members, Value},
};

/// Evaluation stops this deep in expressions and the names that they refer to, before it can overflow the stack.
const MOST_DEPTH: usize = 400;

impl Evaluator<'_> {
    pub(super) fn value(&self, expr: &Expr, scope: Scope<'_>) -> Value {
        if self.depth.get() == MOST_DEPTH {
            return Value::left_out();
        }
        self.depth.update(|depth| depth + 1);
        let value = match expr {
            Expr::Text(text) => Value::text(text),
            Expr::Literal(text) => Value::literal(text),
            Expr::Word(word) => Value::opaque(&format!("word {word}"), []),
            Expr::Name(name) => self.reference(name, &[], scope),
            Expr::Get(from, steps) => match &**from {
                Expr::Name(name) => self.reference(name, steps, scope),
                from => self.select(self.value(from, scope), steps, scope),
            },
            Expr::Template(pieces) => joined(self.values(pieces, scope)),
            Expr::List(items) => Value::list(self.values(items, scope)),
            Expr::Object(pairs) => self.object(pairs, scope),
            Expr::Call(name, arguments) => self.call(name, &self.values(arguments, scope)),
            Expr::Conditional(parts) => self.conditional(parts, scope),
            Expr::For(each) => self.for_loop(each, scope),
            Expr::Blocks(blocks) => Value::list(blocks.iter().flat_map(|block| self.blocks(block, scope)).collect()),
            Expr::Dynamic(_) => Value::list(self.blocks(expr, scope)),
            Expr::Sequence(parts) => self.sequence(parts, scope),
        };
        self.depth.update(|depth| depth - 1);
        value
    }

    fn values(&self, expressions: &[Expr], scope: Scope<'_>) -> Vec<Value> {
        expressions.iter().map(|expr| self.value(expr, scope)).collect()
    }

    /// Takes attributes and indexes from a value in turn.
    pub(super) fn select(&self, mut value: Value, steps: &[Step], scope: Scope<'_>) -> Value {
        for (at, step) in steps.iter().enumerate() {
            value = match step {
                Step::Each(inside) => self.splat(&value, inside, scope),
                Step::Key(key) => match self.value(key, scope) {
                    key if key.as_key().is_some() => value.get(&key),
                    key => return self.any_member(&value, &key, &steps[at + 1..], scope),
                },
            };
        }
        value
    }

    /// We do not know which member the key picks, so we take the remaining steps from each of them.
    fn any_member(&self, from: &Value, key: &Value, steps: &[Step], scope: Scope<'_>) -> Value {
        let select = |member: &Value| self.select(member.clone(), steps, scope);
        let candidates = match from.kind() {
            Kind::List(items) => Value::list(items.iter().map(select).collect()),
            Kind::Map(Members { known, rest }) => Value::map(Members {
                known: known.iter().map(|(key, member)| (key.clone(), select(member))).collect(),
                rest: rest.as_ref().map(select),
            }),
            _ => return select(&from.get(key)),
        };
        candidates.get(key)
    }

    fn splat(&self, from: &Value, steps: &[Step], scope: Scope<'_>) -> Value {
        match from.kind() {
            Kind::List(items) => Value::list(items.iter().map(|it| self.select(it.clone(), steps, scope)).collect()),
            _ => Value::opaque("splat", [&self.select(Value::opaque("item", [from]), steps, scope)]),
        }
    }

    fn object(&self, pairs: &[(Expr, Expr)], scope: Scope<'_>) -> Value {
        let mut members = Members::default();
        pairs.iter().for_each(|(key, value)| members.put(&self.value(key, scope), self.value(value, scope)));
        Value::map(members)
    }

    fn conditional(&self, [condition, yes, no]: &[Expr; 3], scope: Scope<'_>) -> Value {
        let condition = self.value(condition, scope);
        match condition.as_bool() {
            Some(holds) => self.value(if holds { yes } else { no }, scope),
            None => Value::opaque("if", [&condition, &self.value(yes, scope), &self.value(no, scope)]),
        }
    }

    fn sequence(&self, parts: &[Expr], scope: Scope<'_>) -> Value {
        let values = self.values(parts, scope);
        let outcome = match (parts, values.as_slice()) {
            ([Expr::Word(sign), _], [_, operand]) if sign == "!" => operand.as_bool().map(|holds| !holds),
            ([_, Expr::Word(sign), _], [left, _, right]) => match sign.as_str() {
                "==" => are_equal(left, right),
                "!=" => are_equal(left, right).map(|equal| !equal),
                "&&" => left.as_bool().zip(right.as_bool()).map(|(left, right)| left && right),
                "||" => left.as_bool().zip(right.as_bool()).map(|(left, right)| left || right),
                _ => None,
            },
            _ => None,
        };
        outcome.map_or_else(|| Value::opaque("sequence", &values), |holds| Value::literal(&holds.to_string()))
    }
}

/// Gives `None` where the answer depends on something that we do not track, such as the type of a collection.
fn are_equal(left: &Value, right: &Value) -> Option<bool> {
    match (left.kind(), right.kind()) {
        (Kind::Opaque | Kind::Set(None), _) | (_, Kind::Opaque | Kind::Set(None)) => None,
        (Kind::Map(Members { rest: Some(_), .. }), _) | (_, Kind::Map(Members { rest: Some(_), .. })) => None,
        _ if left.is_null() || right.is_null() => Some(left.is_null() && right.is_null()),
        (Kind::Literal(left), Kind::Literal(right)) => Some(left == right),
        _ => Some(left.as_string()? == right.as_string()?),
    }
}

/// A template that is one interpolation gives that value as it is.
fn joined(mut pieces: Vec<Value>) -> Value {
    if pieces.len() == 1 {
        return pieces.remove(0);
    }
    let texts = pieces.iter().map(|piece| match piece.kind() {
        Kind::Text(text) => Some(text.as_str()),
        _ => piece.as_key(),
    });
    texts.collect::<Option<String>>().map_or_else(|| Value::opaque("template", &pieces), |text| Value::text(&text))
}
