//! The instances of modules and resources, as a plan's addresses name them.

use super::value::Value;
use crate::adapters::opentofu::address::parts_of;

/// What tells the instances of one block apart.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum InstanceKey {
    /// The block has neither `count` nor `for_each`.
    Only,
    Index(usize),
    Name(String),
    /// Stands for every instance of a module that we cannot name.
    Any,
}

/// The module calls that lead to an instance of a module. The root module has none.
pub type ModulePath = Vec<(String, InstanceKey)>;

/// A resource or a data source in one instance of its module.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BlockAddress {
    pub module: ModulePath,
    /// `resource` or `data`, the type and the name.
    pub names: [String; 3],
}

impl InstanceKey {
    /// `index` is the text between an address's brackets.
    fn parse(index: Option<&str>) -> Self {
        let Some(index) = index else { return Self::Only };
        match index.parse() {
            Ok(number) => Self::Index(number),
            Err(_) => {
                let quoted = index.replace("$${", "${").replace("%%{", "%{");
                serde_json::from_str(&quoted).map_or(Self::Any, Self::Name)
            }
        }
    }

    pub fn as_value(&self) -> Option<Value> {
        match self {
            Self::Index(index) => Some(Value::literal(&index.to_string())),
            Self::Name(name) => Some(Value::text(name)),
            Self::Only | Self::Any => None,
        }
    }
}

impl BlockAddress {
    /// Reads an address such as `module.a["x"].data.aws_vpc.b[0]`.
    pub fn parse(address: &str) -> Option<(Self, InstanceKey)> {
        let parts = parts_of(address);
        let (mut module, mut rest) = (ModulePath::new(), parts.as_slice());
        while let [("module", _), (call, index), below @ ..] = rest {
            module.push(((*call).to_owned(), InstanceKey::parse(*index)));
            rest = below;
        }
        let (names, index) = match *rest {
            [(mode, _), (kind, _), (name, index)] => ([mode, kind, name], index),
            [(kind, _), (name, index)] => (["resource", kind, name], index),
            _ => return None,
        };
        Some((Self { module, names: names.map(str::to_owned) }, InstanceKey::parse(index)))
    }

    pub fn is_data(&self) -> bool {
        self.names[0] == "data"
    }
}

/// The key under which the tool lists a module's code, such as `network.subnets`.
pub fn module_key(module: &[(String, InstanceKey)]) -> String {
    Vec::from_iter(module.iter().map(|(call, _)| call.as_str())).join(".")
}
