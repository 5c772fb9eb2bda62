//! The error type used everywhere (a kind, a message and a hint), and helpers to format messages.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The command line or the pipeline file is wrong.
    Usage,
    Failed,
    /// Work is outstanding, and a later run resumes it.
    Stopped,
    /// Like `Stopped`, but the work is running elsewhere (a batch job, say), so waiting is enough.
    Pending,
    Interrupted,
    /// The work was given up because other work in the same run failed.
    Cancelled,
    /// A stored object is missing or damaged. Building it again fixes this.
    Damaged,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
    /// The line that the user wrote and that caused it, for the terminal to show.
    pub at: Option<Location>,
    /// Further mistakes that were found in the same pass.
    pub others: Vec<Error>,
}

impl Error {
    pub fn new(kind: Kind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), hint: None, at: None, others: Vec::new() }
    }

    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
            .hint("finished work is kept; run again to resume")
    }

    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    /// Prefixes the message with what it is about, such as a node or a file.
    pub fn within(mut self, thing: impl fmt::Display) -> Self {
        if self.kind != Kind::Interrupted {
            self.message = format!("{thing}: {}", self.message);
        }
        self
    }

    /// Adds a hint with the `known` name closest to `typed`, or lists the names if none is close.
    pub fn suggest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let typed = typed.to_lowercase();
        let distance = |name: &&str| strsim::osa_distance(&typed, &name.to_lowercase());
        match known.iter().copied().min_by_key(distance) {
            Some(near) if distance(&near) <= typed.len().div_ceil(3) => {
                self.hint(format!("did you mean `{near}`?"))
            }
            Some(_) => {
                self.hint(format!("use one of: {}", known[..known.len().min(50)].join(", ")))
            }
            None => self,
        }
    }
}

/// Like `collect`, but goes on after an error, so that the user learns of every mistake at once.
/// They are reported in the order of their files and lines.
pub fn collect_all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(mut error) => {
                let others = std::mem::take(&mut error.others);
                errors.extend([error].into_iter().chain(others));
            }
        }
    }
    errors.sort_by_cached_key(|it| it.at.as_ref().map(|at| (at.file.clone(), at.line)));
    // A default, a shared file or a renamed node gives the same error wherever it is used.
    let cause = |it: &Error| {
        let place = it.at.as_ref().map(|at| format!("{at}: there is no node")).unwrap_or_default();
        it.message.strip_prefix(&place).unwrap_or(&it.message).to_owned()
    };
    let mut seen = std::collections::HashSet::new();
    let mut errors = errors.into_iter().filter(|it| seen.insert(cause(it)));
    errors.next().map_or(Ok(values), |first| Err(Error { others: errors.collect(), ..first }))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Adds the file's path to the error from a failed read or write.
pub trait OnFile<T> {
    fn on_file(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: fmt::Display> OnFile<T> for std::result::Result<T, E> {
    fn on_file(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("cannot {verb} {}: {cause}", path.display())))
    }
}

/// A line in a file that the user wrote.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: Arc<Path>,
    pub line: u64,
}

impl Location {
    pub fn error(&self, message: impl fmt::Display) -> Error {
        Error { at: Some(self.clone()), ..Error::usage(format!("{self}: {message}")) }
    }

    /// The folder that relative paths in this file are resolved against.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// The first `limit` characters of `text`.
pub fn first_chars(text: &str, limit: usize) -> &str {
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// Truncates `text` to `limit` characters for a message, adding an ellipsis if it was cut.
pub fn excerpt(text: &str, limit: usize) -> String {
    let head = first_chars(text, limit);
    if head.len() < text.len() { format!("{head}…") } else { head.to_owned() }
}

/// Whether the character is unsafe to print to a terminal: a control character other than newline
/// or tab, or a bidirectional text control.
pub fn steers(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shell-quotes `word` if needed, for a command that the user may paste.
pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|it| it.is_alphanumeric() || "_-./=:,@+".contains(it));
    if is_plain && !word.is_empty() {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A count with its noun: "1 row", "2 rows".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
