//! Brief answers. A strict schema makes a model write every property, so the optional ones are
//! asked for as one object, which costs one null at most.

use serde_json::Value as Json;

use crate::form::{Field, Form, FormKind};

pub const DETAILS: &str = "details";

/// The form with its optional properties moved into `details`, which stands where the first did.
pub fn form(mut answer: Form) -> Result<Form, String> {
    let FormKind::Object(fields) = &mut answer.kind else { return Ok(answer) };
    if fields.iter().any(|it| it.name == DETAILS) {
        return Err(format!("`brief` needs the name `{DETAILS}`, which a property has"));
    }
    let place = fields.iter().position(|it| !it.is_required);
    let place = place.filter(|_| fields.iter().any(|it| it.is_required));
    let place = place.ok_or("`brief` needs both required and optional properties")?;
    let optional = fields.extract_if(.., |it| !it.is_required);
    let details = FormKind::Object(optional.map(|it| Field { is_required: true, ..it }).collect());
    fields.insert(
        place,
        Field { name: DETAILS.into(), form: Form::plain(details), is_required: false },
    );
    Ok(answer)
}

/// Moves what an answer has in `details` back among its other properties.
pub fn unfold(answer: &mut Json) {
    let Json::Object(fields) = answer else { return };
    if !fields.get(DETAILS).is_some_and(|it| it.is_null() || it.is_object()) {
        return;
    }
    if let Some(Json::Object(details)) = fields.shift_remove(DETAILS) {
        details.into_iter().for_each(|(name, value)| _ = fields.entry(name).or_insert(value));
    }
}

/// Estimates the bytes of a batch's item that has no details.
/// `spells_null` is whether the provider makes the model write the null.
pub fn least_bytes(answer: &Form, spells_null: bool) -> usize {
    let FormKind::Object(fields) = &answer.kind else { return 0 };
    let required = fields.iter().filter(|it| it.is_required);
    let own = |it: &Field| {
        it.name.len()
            + r#","":"#.len()
            + match &it.form.kind {
                FormKind::Scalar("boolean", _) => "false".len(),
                _ => 4 * it.form.usual_tokens() as usize,
            }
    };
    let null = if spells_null { DETAILS.len() + r#","":null"#.len() } else { 0 };
    r#"{"id":10},"#.len() + required.map(own).sum::<usize>() + null
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn details_are_unfolded_and_never_override() {
        for (mut given, expected) in [
            (json!({"a": false, "details": null}), json!({"a": false})),
            (json!({"a": true, "details": {"a": false, "b": 1}}), json!({"a": true, "b": 1})),
            (json!({"a": true, "b": 1}), json!({"a": true, "b": 1})),
            (json!({"a": true, "details": "none"}), json!({"a": true, "details": "none"})),
        ] {
            unfold(&mut given);
            assert_eq!(given, expected);
        }
    }

    #[test]
    fn a_schema_with_nothing_to_leave_out_is_refused() {
        let of = |required: Json, name: &str| {
            let properties = json!({"a": {"type": "boolean"}, name: {"type": "string"}});
            form(Form::of(&json!({"properties": properties, "required": required})).unwrap())
                .is_ok()
        };
        assert!(of(json!(["a"]), "b"));
        assert!(!of(json!([]), "b") && !of(json!(["a", "b"]), "b") && !of(json!(["a"]), DETAILS));
    }
}
