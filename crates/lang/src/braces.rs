//! Detects template placeholders written with single braces instead of `{{ }}`.

use std::sync::LazyLock;

use crate::expr::is_expression;
use regex::Regex;

use oraclebuild_core::error::{Location, Result};

/// Rejects a placeholder like `{notes.text}`, which would be rendered as plain text. `is_known`
/// says whether a name is a node or `params`.
pub(super) fn check_braces(
    template: &str,
    start: &Location,
    is_known: impl Fn(&str) -> bool,
) -> Result<()> {
    static SINGLE: LazyLock<Regex> = LazyLock::new(|| {
        let passed_over = r"\{%[-+]?\s*raw\b.*?endraw\s*[-+]?%\}|\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}";
        Regex::new(&format!(r"(?s){passed_over}|\{{\s*((\w+)[.\[][^{{}}\n]*?)\s*\}}"))
            .expect("a valid pattern")
    });
    let mut found = SINGLE.captures_iter(template);
    let Some(found) = found
        .find(|it| it.get(2).is_some_and(|name| is_known(name.as_str())) && is_expression(&it[1]))
    else {
        return Ok(());
    };
    let line = start.line + template[..found.get_match().start()].matches('\n').count() as u64;
    Err(Location { line, ..start.clone() }
        .error(format!("`{}` has single braces, so it would be sent as it is", &found[0]))
        .hint(format!("write {{{{ {} }}}}, or put the text in {{% raw %}}", &found[1])))
}
