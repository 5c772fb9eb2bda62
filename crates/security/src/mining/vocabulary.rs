//! What the name of a call suggests. It tells the point of a fix from the edits beside it.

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
             request|fetch|connect|include|instance|forname|invoke|md5|sha1|rand|slice|substr|append|push|^gets$|delete|temp|cipher|hash|digest|^(run|call)$",
        )
    });
    RISKY.is_match(name)
}

/// A call that escapes, checks or limits a value.
pub fn is_protective(name: &str) -> bool {
    static PROTECTIVE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let protective = "(?i-u)escap|(^|_)esc|sanit|clean|quote|encode|valid|safe|secure|check|verif|ensure|assert|\
            allow|html|get_?file_?name|limit_?reader|strip_?tags|purif|filter_|normal|normpath|preg_replace|canonic|realpath|basename|overflow|bounds|clamp|within|\
            ^(min|max|h|(parse|to)_?int|intval)$|compare_digest|constant_?time";
        [protective, "(?i-u)un(escap|quote|safe)|checkout|checksum|clean_?up|close"].map(regex)
    });
    (PROTECTIVE[0].is_match(name) || is_authorising(name)) && !PROTECTIVE[1].is_match(name)
}

/// A call that decides who may act, and so guards what follows whatever values that takes.
pub fn is_authorising(name: &str) -> bool {
    static AUTHORISING: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            "(?i-u)authori[sz]|authenticat|permi(t|ssion)|csrf|_?admin|check_?(auth|access|token)",
        )
    });
    AUTHORISING.is_match(name)
}

/// A call whose result may come from outside the program.
pub fn is_input(name: &str) -> bool {
    static INPUT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            "(?i-u)get|param|request|input|read|header|cookie|render|markdown|html|query|fetch|decode",
        )
    });
    INPUT.is_match(name)
}

/// A call that changes what is stored.
pub fn is_changing(name: &str) -> bool {
    static CHANGING: LazyLock<Regex> =
        LazyLock::new(|| regex("(?i-u)update|delete|remove|save|create|insert|write|exec"));
    CHANGING.is_match(name)
}

/// A call that is neither a flaw nor its repair, such as logging, an error or a conversion.
pub fn is_incidental(name: &str) -> bool {
    static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            "(?i-u)^(log|debug|dbg|trace|warn|info|fatal|panic|fail)|(log|debug|dbg|trace|warn(ing)?|err(or)?|exception)f?$|\
             ^(f?print(ln|f)?|puts|raise|throw|require|import|super|len|length|size|sizeof|count|str|string|bool|type|\
             to_?(s|str|string|owned)|clone|into|ok|some|range|isset|empty|_+|t|gettext|get_?message|wrapf?|close|\
             (un)?lock|(un)?likely)$",
        )
    });
    INCIDENTAL.is_match(name)
}

/// A call that writes text, which is incidental unless a fix escapes what it writes.
pub fn is_output(name: &str) -> bool {
    name.to_lowercase().contains("print") || listed("puts syslog", name)
}

/// A call that only asks about a value or reports an error, and so needs no guard.
pub fn is_harmless(name: &str) -> bool {
    static HARMLESS: LazyLock<Regex> =
        LazyLock::new(|| regex("(?-u)^([Ii]s|[Hh]as)([_A-Z]|$)|Error|_error|Fault|\\?$"));
    is_incidental(name) || HARMLESS.is_match(name)
}

/// A variable that holds how a call ended.
pub fn is_status(name: &str) -> bool {
    listed("err error e ok ret rc result status", name)
}

/// A field or a string that the language or the browser gives a meaning.
pub fn is_well_known_field(name: &str) -> bool {
    listed(
        "length size len Length Count innerHTML outerHTML href location __proto__ prototype constructor",
        name,
    )
}

/// A name of the language or its standard library, even where a project defines it again.
pub fn is_well_known(name: &str) -> bool {
    let names = "malloc calloc realloc free memcpy memmove memset memcmp strlen strcpy strncpy strcat strcmp strncmp \
        strchr strdup sprintf snprintf sscanf atoi strtol fopen fread fwrite open read write close min max MIN MAX abs \
        NULL INT_MAX UINT_MAX SIZE_MAX get set put add append push pop insert join split replace match test exec eval \
        contains includes startsWith startswith indexOf substring slice equals hasOwnProperty os path fs re url json \
        JSON Object String Math File Path strings filepath io http std new make copy isset";
    is_well_known_field(name) || listed(names, name)
}
