//! Pieces of Markdown in which text from the data stays text.

use oraclebuild_core::error::steers;

/// An author's words, on one line of a table or a list.
pub fn cell(text: &str) -> String {
    line(text).replace('|', "\\|")
}

pub fn line(text: &str) -> String {
    text.replace(steers, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A name or a value from the data.
pub fn code(text: &str) -> String {
    format!("`{}`", if text.trim().is_empty() { " ".into() } else { cell(text).replace('`', "'") })
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("| {} |\n|{}\n{rows}", header.join(" | "), "---|".repeat(header.len()))
}

pub fn list(items: &[String]) -> String {
    items.iter().map(|it| format!("- {}\n", line(it))).collect()
}

/// A heading and the parts that are not empty, or nothing if all are.
pub fn section(heading: &str, parts: &[&str]) -> String {
    let parts: Vec<&str> = parts.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!("{heading}\n\n{}\n\n", parts.join("\n\n"))
    }
}
