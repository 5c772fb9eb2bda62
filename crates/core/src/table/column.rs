//! What is declared about a column, once, for every place that shows it.

use serde::{Deserialize, Serialize};

use super::types::Type;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    /// `None` leaves the type to the data.
    pub ty: Option<Type>,
    pub doc: Option<String>,
    pub role: Option<String>,
    /// For a label, the column that says who gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labelled_by: Option<String>,
    pub private: bool,
    /// The `(node, column)` that this one copies, and takes its type and doc from by default.
    #[serde(skip)]
    pub copies: Option<(String, String)>,
    /// How the column's values lead to other rows, which `why` follows.
    pub link: Option<Link>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// They are keys of this node's rows.
    RowsOf(String),
    /// Rows with the same value belong together.
    Peers,
    /// They are other names by which this row can be asked for.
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

/// A column from its name, its type as a pipeline spells it, and its doc.
pub fn typed((name, ty, doc): (&str, &str, &str)) -> Column {
    Column::new(name, Type::parse(ty).unwrap_or(Type::Json), doc)
}
