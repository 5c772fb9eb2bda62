//! A column's declaration: its name, type, doc and other metadata.

use serde::{Deserialize, Serialize};

use super::types::Type;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    /// `None` means that the type is inferred from the data.
    pub ty: Option<Type>,
    pub doc: Option<String>,
    pub role: Option<String>,
    /// For a label column, the name of the column that says who gave each label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labelled_by: Option<String>,
    pub private: bool,
    /// The `(node, column)` that this column copies. Its type, doc, role and `labelled_by` are the
    /// defaults for this column's.
    #[serde(skip)]
    pub copies: Option<(String, String)>,
    /// How the column's values refer to other rows. `why` follows these links.
    pub link: Option<Link>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// The values are keys of rows in the named node.
    RowsOf(String),
    /// Rows with the same value belong together.
    Peers,
    /// The values are alternative names under which this row can be looked up.
    Aliases,
}

impl Column {
    pub fn new(name: &str, ty: Type, doc: &str) -> Self {
        Self { name: name.into(), ty: Some(ty), doc: Some(doc.into()), ..Self::default() }
    }

    pub fn linking(self, link: Link) -> Self {
        Self { link: Some(link), ..self }
    }

    pub fn has_role(&self, role: &str) -> bool {
        self.role.as_deref() == Some(role)
    }

    pub fn private(self) -> Self {
        Self { private: true, ..self }
    }
}

/// Builds a column from `(name, type, doc)`, with the type written as in a pipeline file.
pub fn typed((name, ty, doc): (&str, &str, &str)) -> Column {
    Column::new(name, Type::parse(ty).unwrap_or(Type::Json), doc)
}
