//! Renders the data dictionary from the column declarations that also define the files' schema.

use super::markdown::{cell, code};
use oraclebuild_core::error::counted;
use oraclebuild_core::table::{Column, Type};

const AUDIT: &str = "audit";

pub fn dictionary(title: &str, doc: Option<&str>, rows: usize, columns: &[Column]) -> String {
    let mut page = format!("# {}\n\n", cell(title));
    if let Some(doc) = doc {
        page += &format!("{}\n\n", doc.trim());
    }
    page += &format!("{}, {}.\n\n", counted(rows, "row"), counted(columns.len(), "column"));
    page + &column_table(columns)
}

pub(super) fn column_table(columns: &[Column]) -> String {
    let mut page = String::from("| Column | Type | Role | Meaning |\n|---|---|---|---|\n");
    for Column { name, ty, role, doc, labelled_by, .. } in columns {
        let giver = columns.iter().find(|it| Some(&it.name) == labelled_by.as_ref());
        let giver = giver.map(|it| format!(" {} says who gave it.", code(&it.name)));
        let role = match role.as_deref() {
            Some(AUDIT) => "audit: **leaks the label**".into(),
            role => cell(role.unwrap_or_default()),
        };
        let (name, ty) = (code(name), code(&ty.as_ref().unwrap_or(&Type::Text).to_string()));
        page += &format!(
            "| {name} | {ty} | {role} | {}{} |\n",
            cell(doc.as_deref().unwrap_or_default()),
            giver.unwrap_or_default()
        );
    }
    if columns.iter().any(|it| it.has_role(AUDIT)) {
        page +=
            "\nAudit columns explain a label and so give it away. Do not use them as features.\n";
    }
    page
}
