//! Classifies a head (the tokens before a `{`) as a function, a scope or a value. Macros are not
//! expanded, so any word may be a macro.

use std::ops::Range;

use super::Text;
use super::tokens::Kind;
use crate::functions::grammar::listed;

/// Keywords that take parentheses but are never a function's name.
pub const NOT_NAMES: &str = "__attribute__ __attribute __declspec __asm__ __asm asm alignas _Alignas alignof decltype \
    typeof __typeof__ __typeof sizeof noexcept throw explicit requires _Pragma __pragma _Atomic static_assert";
const TYPES: &str = "void char short int long float double signed unsigned bool const volatile";
/// A macro with one of these words in its name, such as `END_TEST`, is not part of the declaration
/// that follows it.
const STANDING_ALONE: &str = "BEGIN END NAMESPACE PUSH POP DECLARE DEFINE DECLS";
const QT_MACROS: &str = "Q_OBJECT Q_GADGET Q_PROPERTY Q_ENUM";
const OPERATORS: &str = "-> > >= <= == != + - / % ! | ?";
/// The maximum length of a K&R-style function's head (in items) and parameter list (in tokens).
const MAX_OLD_ITEMS: usize = 100;
const SPECIFIERS: &str = "static inline extern";
pub const STATEMENTS: &str = "if else for while switch do return goto case break continue catch";

/// A range of token indexes: one token, or a pair of brackets with their contents.
pub type Item = Range<usize>;

pub enum Head {
    Function {
        first: usize,
        name: Range<usize>,
    },
    /// A class, a namespace or `extern "C"`, with the token range of its name.
    Scope(Range<usize>),
    /// The braces hold a value, and the declaration goes on after them.
    Value,
    Unknown,
}

impl Text<'_> {
    fn is(&self, item: &Item, text: &str) -> bool {
        self.tokens[item.start].text == text.as_bytes()
    }

    pub fn is_among(&self, at: usize, words: &str) -> bool {
        str::from_utf8(self.tokens[at].text).is_ok_and(|it| listed(words, it))
    }

    pub fn is_name(&self, item: &Item) -> bool {
        let token = &self.tokens[item.start];
        token.kind == Kind::Word && !token.text[0].is_ascii_digit()
    }

    pub fn is_capitals(&self, item: &Item) -> bool {
        self.is_name(item) && !self.tokens[item.start].text.iter().any(u8::is_ascii_lowercase)
    }

    pub fn is_parenthesised(&self, item: &Item) -> bool {
        item.len() > 1 && self.is(item, "(")
    }

    pub fn item_at(&self, at: usize) -> Item {
        at..self.brackets.closer(at).unwrap_or(at) + 1
    }

    pub fn within(&self, group: &Item) -> Vec<Item> {
        let mut at = group.start + 1;
        let next = || (at + 1 < group.end).then(|| self.item_at(at)).inspect(|it| at = it.end);
        std::iter::from_fn(next).collect()
    }

    /// Merges each template argument list, `<...>`, into the item before it.
    fn without_arguments(&self, items: &[Item]) -> Vec<Item> {
        let (mut plain, mut open) = (Vec::<Item>::new(), Vec::new());
        for item in items {
            let follows_name =
                plain.last().is_some_and(|it| self.is_name(it) && !self.is(it, "operator"));
            if self.is(item, ">")
                && let Some(start) = open.pop()
            {
                plain.truncate(start);
                plain[start - 1].end = item.end;
                continue;
            }
            open.extend((self.is(item, "<") && follows_name).then_some(plain.len()));
            plain.push(item.clone());
        }
        plain
    }

    /// Drops macro calls on the lines above a declaration that have no semicolon and are not part
    /// of it.
    fn without_macros_above<'i>(&self, items: &'i [Item]) -> &'i [Item] {
        let is_cut = |at: &usize| {
            let (above, next) = (&items[..*at], &items[*at]);
            let (word, group) = match above {
                [.., word, group] if self.is_parenthesised(group) => (word, Some(group)),
                [.., word] => (word, None),
                [] => return false,
            };
            let (token, name) = (&self.tokens[next.start], self.tokens[word.start].text);
            // In `static BOOL`, the upper-case word is a type and not a macro.
            let is_type = group.is_none()
                && above.len() > 1
                && self.is_among(above[above.len() - 2].start, SPECIFIERS);
            let is_macro = self.is_capitals(word) && !is_type;
            let is_known = || {
                self.is_among(word.start, QT_MACROS)
                    || name
                        .split(|it| *it == b'_')
                        .any(|it| listed(STANDING_ALONE, &String::from_utf8_lossy(it)))
            };
            // A macro call that is not in upper case, such as `module_init(start)`.
            let is_plain_call = |group| {
                above.len() == 2
                    && !is_macro
                    && !name.starts_with(b"_")
                    && !self.is_among(word.start, NOT_NAMES)
                    && !self.is_capitals(next)
                    && self.parameters(group) != Some(true)
            };
            let stands_alone = token.is_apart && (is_macro || group.is_some())
                || is_macro && is_known()
                || group.is_some_and(is_plain_call);
            token.starts_line
                && (self.is_name(next) || self.is_among(next.start, "[ ~"))
                && stands_alone
        };
        let last = items.iter().rposition(|it| {
            self.is_parenthesised(it)
                || self.is(it, "namespace")
                || self.is_among(it.start, "class struct extern")
        });
        let end = items.iter().position(|it| self.is(it, ":")).unwrap_or(items.len());
        let end = last.map_or(items.len(), |it| it + 1).min(end);
        // An attribute is never repeated, so `LIST(a) LIST(b)` is not part of the declaration.
        let is_repeat = |four: &[Item]| {
            let [first, second] = [0, 2].map(|at| self.tokens[four[at].start].text);
            first == second
                && self.is_capitals(&four[0])
                && self.is_parenthesised(&four[1])
                && self.is_parenthesised(&four[3])
        };
        let repeats = items[..end].windows(5).rposition(is_repeat).map(|at| at + 4);
        &items[(0..end).rfind(is_cut).max(repeats).unwrap_or(0)..]
    }

    /// Whether the parameters in `group` have types. `None` if the group cannot be a parameter
    /// list, as when it holds a macro's numeric arguments.
    pub fn parameters(&self, group: &Item) -> Option<bool> {
        let items = self.without_arguments(&self.within(group));
        let mut is_typed = items.is_empty();
        for parameter in items.split(|it| self.is(it, ",")) {
            let declared = parameter.split(|it| self.is(it, "=")).next().unwrap_or_default();
            let Some(first) = declared.first() else { continue };
            if !self.is_name(first) && !self.is_among(first.start, ". :: [")
                || declared.iter().any(|it| self.is_among(it.start, OPERATORS))
            {
                return None;
            }
            let is_member = declared.iter().any(|it| self.is(it, "."))
                && self.is_name(first)
                && declared.len() == 3;
            is_typed |= declared.len() > 1 && !is_member || self.is_among(first.start, TYPES);
        }
        Some(is_typed)
    }

    /// The index of the first item of the name that ends at `at`, including any `~` and qualifiers.
    fn name_start(&self, items: &[Item], mut at: usize) -> usize {
        // In `string ::a::b`, `string` is the return type and not a qualifier.
        let is_global = |at: usize| {
            let [before, mark, after] =
                [items[at].start - 1, items[at].start, items[at].end].map(|it| &self.tokens[it]);
            before.end() < mark.start && mark.end() == after.start && !mark.starts_line
        };
        at -= usize::from(at > 0 && self.is(&items[at - 1], "~"));
        while at > 1
            && self.is(&items[at - 1], "::")
            && self.is_name(&items[at - 2])
            && !self.is_among(items[at - 2].start, TYPES)
            && !is_global(at - 1)
        {
            at -= 2;
        }
        at
    }

    /// The name within a declarator's parentheses, as in `(name)` and `(*name(int n))`.
    fn name_within(&self, group: &Item, depth: usize) -> Option<Range<usize>> {
        let items = self.without_arguments(&self.within(group));
        match items.iter().rposition(|it| self.is_parenthesised(it)) {
            Some(at)
                if at > 0
                    && self.is_name(&items[at - 1])
                    && !self.is_among(items[at - 1].start, NOT_NAMES) =>
            {
                Some(items[self.name_start(&items, at - 1)].start..items[at - 1].end)
            }
            Some(_) if depth < 4 => {
                self.name_within(items.iter().find(|it| self.is_parenthesised(it))?, depth + 1)
            }
            Some(_) => None,
            None => {
                let last = items.last().filter(|it| self.is_name(it))?;
                Some(items[self.name_start(&items, items.len() - 1)].start..last.end)
            }
        }
    }

    /// The name in `MACRO(TYPE, name, (PARAMETERS))`.
    fn name_among_arguments(&self, arguments: &[Item]) -> Option<Item> {
        let is_it = |it: &&[Item]| {
            self.is(&it[0], ",")
                && self.is_name(&it[1])
                && self.is(&it[2], ",")
                && self.is_parenthesised(&it[3])
                && self.parameters(&it[3]) == Some(true)
        };
        arguments.windows(4).find(is_it).map(|it| it[1].clone())
    }

    /// Treats `items[at]` as a parameter list, and returns a score, the index of the name's first
    /// item, and the name's tokens. Typed parameters score 4 and untyped ones 1, plus 2 if the name
    /// does not look like a macro. A name inside parentheses scores 6 or 7.
    fn candidate(
        &self,
        items: &[Item],
        at: usize,
        class: &[u8],
    ) -> Option<(u8, usize, Range<usize>)> {
        let (group, before) = (&items[at], items[..at].last());
        let is_called = items
            .get(at + 1)
            .is_some_and(|it| self.is_parenthesised(it) || self.is(it, "[") && it.len() < 5);
        let is_annotation = before.is_some_and(|it| self.is_among(it.start, NOT_NAMES));
        if is_called
            && !is_annotation
            && !before.is_some_and(|it| {
                self.is_parenthesised(it) && at > 1 && !self.is_capitals(&items[at - 2])
            })
        {
            let makes_name = before.filter(|it| {
                at > 1
                    && self.is_capitals(it)
                    && self.tokens[it.start].end() == self.tokens[group.start].start
            });
            let name = makes_name
                .filter(|_| self.tokens[group.start + 1].text != b"*")
                .map(|it| it.start..group.end);
            if let Some(name) = name.or_else(|| self.name_within(group, 0)) {
                return Some((7, at, name));
            }
        }
        let word = before
            .filter(|it| self.is_name(it) && !is_annotation && !self.is_among(it.start, TYPES))?;
        let (start, inner) = (self.name_start(items, at - 1), self.within(group));
        let is_macro =
            self.is_capitals(word) && start == at - 1 && self.tokens[word.start].text != class;
        match &inner[..] {
            // Macros for pre-ANSI compilers: `name OF((int n))` and `__NTH (name (int n))`.
            [only]
                if is_macro
                    && self.is_parenthesised(only)
                    && at > 2
                    && self.is_name(&items[at - 2])
                    && self.parameters(only) == Some(true) =>
            {
                return Some((6, at - 2, items[at - 2].clone()));
            }
            [name, only]
                if is_macro
                    && at > 1
                    && self.is_name(name)
                    && self.is_parenthesised(only)
                    && self.parameters(only) == Some(true)
                    && self.tokens[word.start].text.starts_with(b"_") =>
            {
                return Some((6, at - 1, name.clone()));
            }
            // A macro that takes the type, the name and the parameters.
            _ if is_macro && let Some(name) = self.name_among_arguments(&inner) => {
                return Some((6, start, name));
            }
            _ => {}
        }
        let is_plain = !is_macro && !self.tokens[word.start].text.starts_with(b"__");
        let parameters = self.parameters(group);
        let score =
            parameters.map_or(0, |is_typed| 1 + 3 * u8::from(is_typed)) + 2 * u8::from(is_plain);
        // If a macro declares the function, the whole macro call is used as its name.
        let is_bare =
            items[..start].iter().rev().take_while(|it| !self.is_parenthesised(it)).all(|it| {
                self.is_among(it.start, SPECIFIERS)
                    || parameters == Some(false) && self.is_capitals(it)
            });
        let end = if is_macro && (is_bare || parameters.is_none()) { group.end } else { word.end };
        Some((score, start, items[start].start..end))
    }

    fn function(&self, items: &[Item], class: &[u8]) -> Option<(u8, Head)> {
        let first = items.first()?.start;
        if let Some(at) =
            items.iter().position(|it| self.is(it, "operator")).filter(|_| self.is_cpp)
        {
            let group = (at + 2..items.len()).find(|it| self.is_parenthesised(&items[*it]))?;
            let name = items[self.name_start(items, at)].start..items[group - 1].end;
            return Some((7, Head::Function { first, name }));
        }
        let opened = items.iter().position(|it| self.is_parenthesised(it))?;
        let ends = |at: &usize| {
            self.is_among(items[*at].start, ": ->")
                || self.is_cpp && self.is(&items[*at], "requires")
        };
        let items = &items[..(opened..items.len()).find(ends).unwrap_or(items.len())];
        let groups = (0..items.len()).filter(|at| self.is_parenthesised(&items[*at]));
        let (score, at, name) =
            groups.filter_map(|at| self.candidate(items, at, class)).max_by_key(|it| it.0)?;
        // If the name is a macro call, any calls before it belong to other declarations.
        let is_call = self.tokens[name.end - 1].text == b")" && self.is_name(&items[at]);
        let above =
            items[..at].iter().rposition(|it| self.is_parenthesised(it)).filter(|_| is_call);
        Some((score, Head::Function { first: above.map_or(first, |it| items[it + 1].start), name }))
    }

    /// The class's name: the last word before the base classes that is not in upper case, or else
    /// the last word. `final`, `sealed` and macro calls are skipped.
    fn class_name(&self, items: &[Item]) -> Range<usize> {
        let items = items.split(|it| self.is(it, ":")).next().unwrap_or_default();
        let is_word = |at: &usize| {
            let is_called = items.get(at + 1).is_some_and(|it| self.is_parenthesised(it));
            self.is_name(&items[*at])
                && !is_called
                && !self.is_among(items[*at].start, "final sealed")
        };
        let words = || (0..items.len()).filter(is_word);
        let at = words().rfind(|at| !self.is_capitals(&items[*at])).or_else(|| words().next_back());
        at.map_or(0..0, |at| items[self.name_start(items, at)].start..items[at].end)
    }

    /// Classifies a head. `class` is the enclosing class's name, which is needed to recognise
    /// constructors because they have no return type.
    pub fn head(&self, items: &[Item], class: &[u8]) -> Head {
        let all = self.without_arguments(items);
        let items = self.without_macros_above(&all);
        let place = |words: &str| items.iter().position(|it| self.is_among(it.start, words));
        let is_operator = self.is_cpp && place("operator").is_some();
        if let [.., word, language] = items
            && self.is(word, "extern")
            && self.tokens[language.start].kind == Kind::Quoted
        {
            return Head::Scope(0..0);
        }
        if let Some(at) = place("namespace").filter(|_| self.is_cpp) {
            return Head::Scope(self.class_name(&items[at + 1..]));
        }
        if let Some(at) = place("=").filter(|_| !is_operator) {
            let is_lambda = at > 0
                && items[at + 1..].iter().take(2).any(|it| self.is(it, "["))
                && self.is_name(&items[at - 1]);
            return if is_lambda && self.is_cpp {
                Head::Function { first: items[0].start, name: items[at - 1].clone() }
            } else {
                Head::Value
            };
        }
        if items.iter().any(|it| self.is_among(it.start, STATEMENTS)) {
            return Head::Unknown;
        }
        // The braces of `requires requires (T n) {` hold requirements, and the body follows them.
        let clause = items.split_last().filter(|it| self.is_parenthesised(it.0)).map(|it| it.1);
        if let [.., before, last] = clause.unwrap_or(items)
            && self.is(last, "requires")
            && self.is_among(before.start, "requires & |")
        {
            return Head::Value;
        }
        let keyword =
            place(if self.is_cpp { "class struct union enum" } else { "struct union enum" });
        let keyword = keyword.filter(|at| place("->").is_none_or(|arrow| *at < arrow));
        // Objective-C's declarations start with `@`.
        let function = self.function(items, class).filter(|_| place("typedef @").is_none());
        // In `struct ALIGNED(8) name` and `struct name : base(x)`, the parentheses are not a
        // parameter list.
        let is_of_class = |name: &Range<usize>, score: u8, at: usize| {
            let base = items[at..].iter().find(|it| self.is(it, ":"));
            name.start <= items[at].end || score < 3 || base.is_some_and(|it| it.start < name.start)
        };
        match (function, keyword) {
            (Some((score, Head::Function { name, .. })), Some(at))
                if is_of_class(&name, score, at) && (name.start > items[at].start || score < 7) =>
            {
                self.class(items, at)
            }
            (Some((_, function)), _) => {
                let starts_member =
                    items.last().is_some_and(|it| self.is_name(it)) && place(":").is_some();
                if starts_member && self.is_cpp && self.is_initialiser(items) {
                    Head::Value
                } else {
                    function
                }
            }
            (None, Some(at)) => self.class(items, at),
            (None, None) if self.is_cpp && items.len() > 1 || place("typedef").is_some() => {
                Head::Value
            }
            (None, None) => Head::Unknown,
        }
    }

    fn class(&self, items: &[Item], keyword: usize) -> Head {
        if self.is(&items[keyword], "enum") {
            Head::Value
        } else {
            Head::Scope(self.class_name(&items[keyword + 1..]))
        }
    }

    /// Whether the head ends in a member of a constructor's initialiser list. The braces that
    /// follow then hold that member's value and not the body.
    fn is_initialiser(&self, items: &[Item]) -> bool {
        let start = self.name_start(items, items.len() - 1);
        items[..start].last().is_some_and(|it| self.is_among(it.start, ": , ::"))
    }

    /// Recognises a K&R-style head, in which the parameter types are declared between the parameter
    /// list and the body.
    pub fn old_style_head(&self, items: &[Item]) -> Option<Head> {
        let items = &items[items.len().saturating_sub(MAX_OLD_ITEMS)..];
        let is_list = |at: &usize| {
            let names = || self.within(&items[*at]);
            let text = |item: &Item| self.tokens[item.start].text;
            let is_declared = |name: &Item| items[at + 1..].iter().any(|it| text(it) == text(name));
            let is_plain = |it: &[Item]| matches!(it, [name] if self.is_name(name) && !self.is_among(name.start, TYPES));
            self.is_parenthesised(&items[*at])
                && items[*at].len() <= MAX_OLD_ITEMS
                && items.get(at + 1).is_some_and(|it| self.is_name(it))
                && names().split(|it| self.is(it, ",")).all(is_plain)
                && (!self.is_capitals(&items[at - 1]) || names().iter().any(is_declared))
        };
        let at = (1..items.len()).rfind(is_list)?;
        let head = self.without_macros_above(&items[..=at]);
        self.is_name(&items[at - 1])
            .then(|| Head::Function { first: head[0].start, name: items[at - 1].clone() })
    }
}
