//! Markdown helpers that keep text from the data from being interpreted as markup.

use oraclebuild_core::error::steers;

/// Puts `text` on one line and escapes `|`, for use in a table cell.
pub fn cell(text: &str) -> String {
    line(text).replace('|', "\\|")
}

pub fn line(text: &str) -> String {
    text.replace(steers, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Formats a name or a value from the data as inline code.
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

/// Joins a heading and its non-empty parts. Returns an empty string if all parts are empty.
pub fn section(heading: &str, parts: &[&str]) -> String {
    let parts: Vec<&str> = parts.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!("{heading}\n\n{}\n\n", parts.join("\n\n"))
    }
}
