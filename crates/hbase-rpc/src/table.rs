//! Names and schemas of tables.

use std::{fmt, sync::Arc};

use crate::{Error, Result, messages};

const DEFAULT_NAMESPACE: &str = "default";

/// Cheap to clone. Displays as `namespace:name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName(Arc<(String, String)>);

impl TableName {
    /// Refuses the names that HBase would.
    pub fn new(namespace: &str, name: &str) -> Result<Self> {
        check_namespace(namespace)?;
        let is_legal = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        if name.is_empty() || name.starts_with(['-', '.']) || !name.chars().all(is_legal) {
            return Err(Error::Refused(format!(
                "\"{name}\" is not a table name, which has letters, digits and \"_\", \
                 and after the first also \"-\" and \".\""
            )));
        }
        if name == "zookeeper" {
            return Err(Error::Refused("the table name \"zookeeper\" is reserved".into()));
        }
        Ok(Self(Arc::new((namespace.to_owned(), name.to_owned()))))
    }

    /// `namespace:name`, or a bare name in `default`.
    pub fn parse(text: &str) -> Result<Self> {
        let (namespace, name) = text.split_once(':').unwrap_or((DEFAULT_NAMESPACE, text));
        Self::new(namespace, name)
    }

    pub fn namespace(&self) -> &str {
        &self.0.0
    }

    pub fn name(&self) -> &str {
        &self.0.1
    }

    /// As the keys of `hbase:meta` spell it.
    pub(crate) fn in_meta(&self) -> String {
        if self.namespace() == DEFAULT_NAMESPACE { self.name().into() } else { self.to_string() }
    }

    pub(crate) fn message(&self) -> messages::TableName {
        messages::TableName { namespace: self.namespace().into(), name: self.name().into() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.namespace(), self.name())
    }
}

pub(crate) fn check_namespace(name: &str) -> Result<()> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(Error::Refused(format!(
            "\"{name}\" is not a namespace's name, which has ASCII letters, digits and \"_\""
        )));
    }
    Ok(())
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableSchema {
    pub attributes: Vec<(String, String)>,
    pub families: Vec<FamilySchema>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FamilySchema {
    pub name: Vec<u8>,
    pub attributes: Vec<(String, String)>,
}

impl TableSchema {
    pub(crate) fn message(&self, table: &TableName) -> messages::TableSchema {
        let encode = |attributes: &[(String, String)]| {
            let pairs = attributes.iter().cloned();
            pairs.map(|(k, v)| messages::Attribute { name: k.into(), value: v.into() }).collect()
        };
        let families = self.families.iter().map(|family| messages::FamilySchema {
            name: family.name.clone(),
            attributes: encode(&family.attributes),
            settings: Vec::new(),
        });
        messages::TableSchema {
            table: table.message(),
            attributes: encode(&self.attributes),
            families: families.collect(),
            settings: Vec::new(),
        }
    }

    pub(crate) fn from_message(schema: messages::TableSchema) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let decode = |attributes: &[messages::Attribute], settings: &[messages::Attribute]| {
            attributes.iter().chain(settings).map(|a| (text(&a.name), text(&a.value))).collect()
        };
        let families = schema.families.into_iter().map(|family| FamilySchema {
            attributes: decode(&family.attributes, &family.settings),
            name: family.name,
        });
        Self {
            attributes: decode(&schema.attributes, &schema.settings),
            families: families.collect(),
        }
    }
}
