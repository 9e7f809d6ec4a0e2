//! Evaluates `for` expressions and `dynamic` blocks.

use super::{
    Binding, Evaluator, Scope,
    code::{Dynamic, Expr, Loop},
    value::{Members, Value},
};

/// What one turn of a `for` expression gives.
struct Turn {
    key: Option<Value>,
    value: Value,
    /// The condition, if we cannot tell whether it holds.
    doubt: Option<Value>,
}

impl Evaluator<'_> {
    pub(super) fn for_loop(&self, each: &Loop, scope: Scope<'_>) -> Value {
        let over = self.value(&each.over, scope);
        let entries = over.entries();
        let is_exact = entries.is_some() && !each.groups;
        let entries = entries.unwrap_or_else(|| vec![any_entry(&over)]);
        let turns: Vec<Turn> = entries.into_iter().filter_map(|entry| self.turn(each, entry, scope)).collect();
        let exact = match each.key {
            Some(_) => object_of(&turns),
            None => turns.iter().map(Turn::sure_value).collect::<Option<_>>().map(Value::list),
        };
        exact.filter(|_| is_exact).unwrap_or_else(|| {
            let turns: Vec<Value> = turns.iter().map(Turn::whole).collect();
            Value::opaque(if each.groups { "for in groups" } else { "for" }, turns.iter().chain([&over]))
        })
    }

    /// Gives `None` if the condition leaves the entry out.
    fn turn(&self, each: &Loop, (key, value): (Value, Value), scope: Scope<'_>) -> Option<Turn> {
        let key = each.key_name.as_ref().map(|name| Binding { name, value: key, outer: scope.binding });
        let value = Binding { name: &each.value_name, value, outer: key.as_ref().or(scope.binding) };
        let scope = Scope { binding: Some(&value), ..scope };
        let condition = each.condition.as_ref().map(|condition| self.value(condition, scope));
        let doubt = match condition.as_ref().and_then(Value::as_bool) {
            Some(false) => return None,
            Some(true) => None,
            None => condition,
        };
        Some(Turn {
            key: each.key.as_ref().map(|key| self.value(key, scope)),
            value: self.value(&each.value, scope),
            doubt,
        })
    }

    /// The blocks that one block in the code gives.
    pub(super) fn blocks(&self, block: &Expr, scope: Scope<'_>) -> Vec<Value> {
        let Expr::Dynamic(dynamic) = block else { return vec![self.value(block, scope)] };
        let over = self.value(&dynamic.over, scope);
        match over.entries() {
            Some(entries) => entries.into_iter().map(|entry| self.content(dynamic, entry, scope)).collect(),
            // We add a dummy block that holds the `for_each` value. No real attribute has its key, so it affects an
            // origin only where the whole list of blocks is unknown.
            None => vec![self.content(dynamic, any_entry(&over), scope), Value::object([("for each", over)])],
        }
    }

    fn content(&self, dynamic: &Dynamic, (key, value): (Value, Value), scope: Scope<'_>) -> Value {
        let value = Value::object([("key", key), ("value", value)]);
        let iterator = Binding { name: &dynamic.iterator, value, outer: scope.binding };
        let scope = Scope { binding: Some(&iterator), ..scope };
        let content = self.value(&dynamic.content, scope);
        match &dynamic.labels {
            Some(labels) => Value::opaque("labelled", [&self.value(labels, scope), &content]),
            None => content,
        }
    }
}

impl Turn {
    fn sure_value(&self) -> Option<Value> {
        self.doubt.is_none().then(|| self.value.clone())
    }

    fn whole(&self) -> Value {
        Value::list(
            [&self.key, &self.doubt]
                .map(|part| Value::list(Vec::from_iter(part.clone())))
                .into_iter()
                .chain([self.value.clone()])
                .collect(),
        )
    }
}

/// A key and a value that stand for every entry of a collection that we cannot list.
fn any_entry(over: &Value) -> (Value, Value) {
    (Value::opaque("key", [over]), Value::opaque("item", [over]))
}

/// Gives `None` unless we know every key.
fn object_of(turns: &[Turn]) -> Option<Value> {
    let mut members = Members::default();
    for turn in turns {
        let key = turn.key.as_ref()?.as_key()?;
        let value = match (members.known.get(key), turn.sure_value()) {
            (None, Some(value)) => value,
            (earlier, _) => Value::opaque("or", earlier.into_iter().chain([&turn.whole()])),
        };
        members.known.insert(key.to_owned(), value);
    }
    members.rest = turns.iter().any(|turn| turn.doubt.is_some()).then(|| Value::opaque("absent", []));
    Some(Value::map(members))
}
