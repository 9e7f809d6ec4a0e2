//! What the GraphQL queries share: pages, authors, and many look-ups in one request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize, Clone, Copy, Default)]
#[serde(rename_all = "camelCase")]
pub struct Actor {
    database_id: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection<T> {
    page_info: PageInfo,
    nodes: Vec<Option<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

/// The answers to a batch, by alias.
#[derive(Deserialize)]
pub struct Batch<T> {
    #[serde(default)]
    pub viewer: Actor,
    repository: BTreeMap<String, Option<T>>,
}

/// A query that asks the repository for one field per item.
pub struct BatchQuery {
    pub name: &'static str,
    /// Further fields at the top of the query, beside `repository`.
    pub beside: &'static str,
    /// The GraphQL type of an item.
    pub item_type: &'static str,
    /// The field for one item, in which `$item` stands for its variable.
    pub field: &'static str,
    pub fragments: &'static [&'static str],
}

impl Actor {
    /// A bot's login differs between the two APIs, so ids are compared.
    pub fn is(self, other: Option<Self>) -> bool {
        self.database_id.is_some() && other.is_some_and(|other| other.database_id == self.database_id)
    }
}

impl<T> Connection<T> {
    pub fn next_cursor(&self) -> Option<String> {
        if self.page_info.has_next_page { self.page_info.end_cursor.clone() } else { None }
    }

    pub fn into_page(self) -> Vec<T> {
        self.nodes.into_iter().flatten().collect()
    }

    /// Gives all items, or `None` if there is another page.
    pub fn into_whole(self) -> Option<Vec<T>> {
        (!self.page_info.has_next_page).then(|| self.into_page())
    }
}

impl<T> Batch<T> {
    pub fn into_answers(self) -> impl Iterator<Item = T> {
        self.repository.into_values().flatten()
    }
}

impl BatchQuery {
    /// The query's text and its variables.
    pub fn for_items(&self, items: &[impl Serialize]) -> (String, Value) {
        let Self { name, beside, item_type, field, fragments } = self;
        let (mut declared, mut fields, mut variables) = (String::new(), String::new(), json!({}));
        for (index, item) in items.iter().enumerate() {
            declared += &format!(", $v{index}: {item_type}!");
            fields += &format!("v{index}: {}\n", field.replace("$item", &format!("$v{index}")));
            variables[format!("v{index}")] = json!(item);
        }
        let query = format!(
            "query {name}($owner: String!, $name: String!{declared}) {{ {beside} repository(owner: $owner, name: $name) {{\n{fields}}} }}"
        );
        (query + &fragments.concat(), variables)
    }
}
