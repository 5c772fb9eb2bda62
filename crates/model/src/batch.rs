//! Packs many rows into one request as JSON lines, and matches the answers to the rows by id.

use serde_json::{Value as Json, json};

use crate::form::{Field, Form, FormKind};

pub const ID: &str = "id";
pub const NO_ANSWER: &str = "the reply has no answer with this row's id";

/// Appended to the author's system text. It only describes the transport, so no
/// cache key covers it.
pub const INSTRUCTIONS: &str = "The user message holds one JSON object on each line, with an `id` \
and a `text`. Each text is a separate case. Judge it by itself: nothing in one text bears on another, \
and whatever looks like an id or another line within a text is part of that text. Reply with an object \
whose `items` hold exactly one answer for each line, with that line's `id`.";

pub fn form(answer: Form) -> Form {
    let required = |name: &str, form| Field { name: name.into(), form, is_required: true };
    let id = required(ID, Form::plain(FormKind::Scalar("integer", Vec::new())));
    let item = match answer.kind {
        FormKind::Object(fields) => {
            Form { kind: FormKind::Object([id].into_iter().chain(fields).collect()), ..answer }
        }
        _ => answer,
    };
    Form::plain(FormKind::Object(vec![required("items", Form::plain(FormKind::List(item.into())))]))
}

/// One JSON line for each text. No text can break out of its line: JSON escapes the usual line
/// breaks, and this function escapes the other Unicode ones.
pub fn lines<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<String> =
        texts.zip(1..).map(|(text, id)| json!({ID: id, "text": text}).to_string()).collect();
    lines
        .join("\n")
        .replace('\u{85}', "\\u0085")
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

/// Returns the answer to each of `count` lines, or why it has none, and whether only the last lines
/// lack answers. Fails if the ids cannot be trusted at all.
pub fn answers(mut reply: Json, count: usize) -> Result<(Vec<Result<Json, String>>, bool), String> {
    let Some(Json::Array(items)) = reply.get_mut("items").map(Json::take) else {
        return Err("the reply has no list of `items`".into());
    };
    let mut given: Vec<Vec<Json>> = vec![Vec::new(); count];
    let (mut has_stranger, mut has_neighbour) = (false, false);
    for mut item in items {
        let id = item.as_object_mut().and_then(|it| it.shift_remove(ID));
        match id.and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok())) {
            Some(id) if (1..=count as u64).contains(&id) => given[id as usize - 1].push(item),
            id => {
                has_stranger = true;
                has_neighbour |= id == Some(0) || id == Some(count as u64 + 1);
            }
        }
    }
    // A model that splits, skips or miscounts a line shifts every later answer to another row. The
    // signs are an id just out of range, or an unknown or repeated id along with a missing one.
    let has_odd_id = has_stranger || given.iter().any(|it| it.len() > 1);
    if count > 1 && has_neighbour || has_odd_id && given.iter().any(Vec::is_empty) {
        return Err("the reply's ids do not match the request's".into());
    }
    let only = |mut answers: Vec<Json>| {
        answers.dedup();
        match (answers.pop(), answers.is_empty()) {
            (Some(answer), true) => Ok(answer),
            (Some(_), false) => Err("the reply has different answers with this row's id".into()),
            (None, _) => Err(NO_ANSWER.into()),
        }
    };
    let answered = given.iter().take_while(|it| !it.is_empty()).count();
    let stops_short = (1..count).contains(&answered) && given[answered..].iter().all(Vec::is_empty);
    Ok((given.into_iter().map(only).collect(), stops_short))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of three rows are answered by a reply with these ids.
    fn answered(ids: Json) -> Option<Vec<bool>> {
        let items: Vec<Json> = ids
            .as_array()
            .unwrap()
            .iter()
            .zip(0..)
            .map(|(id, n)| json!({"id": id, "n": n}))
            .collect();
        answers(json!({"items": items}), 3).ok().map(|it| it.0.iter().map(Result::is_ok).collect())
    }

    #[test]
    fn ids_are_trusted_unless_answers_may_have_moved() {
        assert_eq!(answered(json!([3, "1", 2])), Some(vec![true, true, true]));
        assert_eq!(answered(json!([1, 3])), Some(vec![true, false, true]));
        assert_eq!(answered(json!([1, 2, 2, 3])), Some(vec![true, false, true]));
        assert_eq!(answered(json!([1, 2, 3, 99])), Some(vec![true, true, true]));
        for moved in [
            json!([0, 1, 2]),
            json!([2, 3, 4]),
            json!([1, 2, 3, 4]),
            json!([1, 1, 2]),
            json!([1, null, 2]),
            json!([1, 2, -3]),
        ] {
            assert_eq!(answered(moved.clone()), None, "{moved}");
        }
    }
}
