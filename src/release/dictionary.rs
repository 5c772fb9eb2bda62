//! The data dictionary, from the same declarations that shape the files.

use crate::error::counted;
use crate::table::{Column, Type};

const AUDIT: &str = "audit";

pub fn dictionary(title: &str, doc: Option<&str>, rows: usize, columns: &[Column]) -> String {
    let mut page = format!("# {}\n\n", cell(title));
    if let Some(doc) = doc {
        page += &format!("{}\n\n", doc.trim());
    }
    page += &format!("{}, {}.\n\n", counted(rows, "row"), counted(columns.len(), "column"));
    page += "| Column | Type | Role | Meaning |\n|---|---|---|---|\n";
    for Column { name, ty, role, doc, .. } in columns {
        let role = match role.as_deref() {
            Some(AUDIT) => "audit: **leaks the label**".into(),
            role => cell(role.unwrap_or_default()),
        };
        let (name, ty) = (code(name), code(&ty.as_ref().unwrap_or(&Type::Text).to_string()));
        page +=
            &format!("| {name} | {ty} | {role} | {} |\n", cell(doc.as_deref().unwrap_or_default()));
    }
    if columns.iter().any(|it| it.role.as_deref() == Some(AUDIT)) {
        page +=
            "\nAudit columns explain a label and so give it away. Do not use them as features.\n";
    }
    page
}

fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

/// A name may come from the data, and must stay text.
fn code(text: &str) -> String {
    format!("`{}`", cell(text).replace('`', "'"))
}
