//! What the name of a call suggests. This mostly orders the candidates, and the gates decide.

use std::sync::LazyLock;

use regex::Regex;

use crate::functions::listed;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// A call that often does harm with a bad argument.
pub fn is_risky(name: &str) -> bool {
    static RISKY: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            "(?i-u)alloc|mem(cpy|move|set|cmp)|strn?(cpy|cat|dup)|sn?printf|copy|^make$|capacity|resize|reserve|exec|\
             system|spawn|shell|command|eval|query|sql|where|open|read|write|file|path|join|unlink|remove|mkdir|\
             rename|chmod|chown|link|extract|send|redirect|header|cookie|render|html|load|parse|serial|decode|\
             request|fetch|connect|include|instance|forname|invoke|md5|sha1|rand|slice|substr",
        )
    });
    RISKY.is_match(name)
}

/// A call that escapes, checks or limits a value.
pub fn is_protective(name: &str) -> bool {
    static PROTECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            "(?i-u)esc|sanit|clean|quote|encode|valid|safe|secure|check|verif|ensure|assert|auth|perm|allow|access|\
             csrf|html|strip|filter|normal|canonic|realpath|basename|overflow|bound|limit|clamp|^(min|max)|int(val)?$|\
             ^(is|has|can)|within|starts_?with|prefix|contains|digest|constant",
        )
    });
    PROTECTIVE.is_match(name)
}

/// A call that is neither a flaw nor its repair, such as logging, an error or a conversion.
pub fn is_incidental(name: &str) -> bool {
    static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            "(?i-u)^(log|debug|dbg|trace|warn|info|fatal|panic|fail)|(log|debug|trace|warn(ing)?|err(or)?|exception)f?$|\
             ^(f?print(ln|f)?|puts|raise|throw|require|import|super|len|length|size|sizeof|count|str|string|bool|type|\
             to_?(s|str|string|owned)|clone|into|ok|some|range|isset|empty|_+|t|gettext|get_?message|wrapf?|close|\
             (un)?lock|(un)?likely)$",
        )
    });
    INCIDENTAL.is_match(name)
}

/// A name of the language or its standard library, even where a project defines it again.
pub fn is_well_known(name: &str) -> bool {
    listed(
        "malloc calloc realloc free memcpy memmove memset memcmp strlen strcpy strncpy strcat strcmp strncmp strchr \
         strdup sprintf snprintf sscanf atoi strtol fopen fread fwrite open read write close min max MIN MAX abs NULL \
         INT_MAX UINT_MAX SIZE_MAX get set put add append push pop insert join split replace match test exec eval \
         contains includes startsWith startswith indexOf substring slice equals length size len Length Count \
         innerHTML outerHTML href location __proto__ prototype constructor os path fs re url json JSON Object String \
         Math File Path strings filepath io http std new",
        name,
    )
}
