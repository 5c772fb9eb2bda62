//! The structure of an answer: the subset of its JSON Schema that every provider can enforce.

use serde_json::{Map, Value as Json};

/// Also stops a `$ref` cycle.
const MAX_DEPTH: usize = 24;
const MAX_PARTS: usize = 5000;

#[derive(Clone)]
pub struct Form {
    pub kind: FormKind,
    pub description: String,
    /// The schema's other constraints on the value, by keyword.
    pub limits: Map<String, Json>,
    /// The length of the first of the schema's `examples`, as JSON.
    pub example_bytes: Option<usize>,
}

#[derive(Clone)]
pub enum FormKind {
    Null,
    /// A JSON Schema type and its enum values, if it has any.
    Scalar(&'static str, Vec<Json>),
    List(Box<Form>),
    /// In the author's order.
    Object(Vec<Field>),
    Either(Vec<Form>),
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub form: Form,
    pub is_required: bool,
}

/// The keywords that constrain a value or give its default, each with the types it applies to.
const LIMITS: [(&str, &str); 14] = [
    ("default", "integer number string boolean array"),
    ("minimum", "integer number"),
    ("maximum", "integer number"),
    ("exclusiveMinimum", "integer number"),
    ("exclusiveMaximum", "integer number"),
    ("multipleOf", "integer number"),
    ("minLength", "string"),
    ("maxLength", "string"),
    ("pattern", "string"),
    ("format", "string"),
    ("minItems", "array"),
    ("maxItems", "array"),
    ("uniqueItems", "array"),
    ("not", "integer number string array"),
];

impl Form {
    /// The error names the property that cannot be expressed for any provider.
    pub fn of(schema: &Json) -> Result<Self, String> {
        Reader { root: schema, parts: 0 }.form(schema, 0)
    }

    pub fn plain(kind: FormKind) -> Self {
        Self { kind, description: String::new(), limits: Map::new(), example_bytes: None }
    }

    pub fn choices(&self) -> &[Self] {
        if let FormKind::Either(choices) = &self.kind {
            choices
        } else {
            std::slice::from_ref(self)
        }
    }

    pub fn allows_null(&self) -> bool {
        self.choices().iter().any(|it| matches!(it.kind, FormKind::Null))
    }

    /// Undoes two changes that providers make to a valid answer: an enum value in another letter
    /// case, and null for an optional property that should have been omitted.
    pub fn tidy(&self, value: &mut Json) {
        let listed = || {
            self.choices().iter().flat_map(|it| match &it.kind {
                FormKind::Scalar(_, values) => &values[..],
                _ => &[],
            })
        };
        if let Json::String(text) = value {
            let is_alike =
                |it: &&Json| it.as_str().is_some_and(|it| it.to_lowercase() == text.to_lowercase());
            let is_free = |it: &Self| matches!(&it.kind, FormKind::Scalar("string", values) if values.is_empty());
            let mut alike = listed().filter(is_alike);
            if let (Some(only), None, false) =
                (alike.next(), alike.next(), self.choices().iter().any(is_free))
            {
                *value = only.clone();
            }
        }
        for choice in self.choices() {
            match (&choice.kind, &mut *value) {
                (FormKind::List(item), Json::Array(items)) => {
                    items.iter_mut().for_each(|it| item.tidy(it))
                }
                (FormKind::Object(fields), Json::Object(given)) => {
                    for Field { name, form, is_required } in fields {
                        match given.get_mut(name) {
                            Some(Json::Null) if !is_required && !form.allows_null() => {
                                _ = given.shift_remove(name)
                            }
                            Some(value) => form.tidy(value),
                            None => {}
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Estimates an answer's tokens, for use before any answer has been measured.
    pub fn usual_tokens(&self) -> f64 {
        let limit =
            |keyword: &str| self.limits.get(keyword).and_then(Json::as_f64).unwrap_or(f64::MAX);
        if let Some(bytes) = self.example_bytes {
            return bytes as f64 / 3.0;
        }
        match &self.kind {
            FormKind::Scalar("string", values) if values.is_empty() => {
                (limit("maxLength") / 3.0).min(25.0)
            }
            FormKind::Null | FormKind::Scalar(..) => 3.0,
            FormKind::List(item) => {
                2.0 + item.usual_tokens().min(10.0) * limit("maxItems").min(3.0)
            }
            FormKind::Object(fields) => fields
                .iter()
                .map(|it| 3.0 + it.name.len() as f64 / 4.0 + it.form.usual_tokens())
                .sum(),
            FormKind::Either(choices) => choices.iter().map(Self::usual_tokens).fold(0.0, f64::max),
        }
    }
}

struct Reader<'a> {
    root: &'a Json,
    parts: usize,
}

fn listed<'a>(schema: &'a Map<String, Json>, keyword: &str) -> &'a [Json] {
    schema
        .get(keyword)
        .map_or(&[], |it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice))
}

fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number) if number.is_f64() => "number",
        Json::Number(_) => "integer",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

/// Merges in the keywords of `other` that `schema` lacks. Properties and `required` are combined.
fn absorb(schema: &mut Map<String, Json>, other: Map<String, Json>) {
    for (keyword, value) in other {
        match (schema.get_mut(&keyword), value) {
            (Some(Json::Object(known)), Json::Object(more)) => absorb(known, more),
            (Some(Json::Array(known)), Json::Array(more)) if keyword == "required" => {
                known.extend(more)
            }
            (None, value) => _ = schema.insert(keyword, value),
            _ => {}
        }
    }
}

impl Reader<'_> {
    /// The schema's keywords, merged with those from its `$ref` and `allOf`.
    fn flatten(&mut self, schema: &Json, depth: usize) -> Result<Map<String, Json>, String> {
        self.parts += 1;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return Err(format!(
                "it refers to itself, or is over {MAX_DEPTH} deep or has over {MAX_PARTS} parts"
            ));
        }
        let mut flat = schema.as_object().cloned().unwrap_or_default();
        let mut parts = listed(&flat, "allOf").to_vec();
        flat.shift_remove("allOf");
        if let Some(pointer) = flat.shift_remove("$ref") {
            let target = pointer.as_str().and_then(|it| self.root.pointer(it.strip_prefix('#')?));
            parts.push(target.ok_or_else(|| format!("{pointer} is not in this file"))?.clone());
        }
        for part in &parts {
            absorb(&mut flat, self.flatten(part, depth + 1)?);
        }
        Ok(flat)
    }

    fn form(&mut self, schema: &Json, depth: usize) -> Result<Form, String> {
        let mut flat = self.flatten(schema, depth)?;
        let title = flat.shift_remove("title");
        let description = flat
            .shift_remove("description")
            .or(title)
            .and_then(|it| it.as_str().map(str::to_owned));
        let example = flat.shift_remove("examples");
        let branches = [listed(&flat, "anyOf"), listed(&flat, "oneOf")].concat();
        flat.retain(|keyword, _| !matches!(&**keyword, "anyOf" | "oneOf"));
        let mut choices = Vec::new();
        // Branches next to `properties` only add constraints, which are checked locally.
        if branches.is_empty() || flat.contains_key("properties") {
            choices = self.typed(&flat, depth)?;
        } else {
            for branch in &branches {
                let mut branch = self.flatten(branch, depth + 1)?;
                absorb(&mut branch, flat.clone());
                match self.form(&branch.into(), depth + 1)? {
                    Form { kind: FormKind::Either(nested), .. } => choices.extend(nested),
                    form => choices.push(form),
                }
            }
        }
        let mut form = match <[Form; 1]>::try_from(choices) {
            Ok([only]) => only,
            Err(choices) => Form::plain(FormKind::Either(choices)),
        };
        form.description = description.unwrap_or(form.description);
        form.example_bytes = example.and_then(|it| Some(it.get(0)?.to_string().len()));
        Ok(form)
    }

    /// A form for each type that the schema allows.
    fn typed(&mut self, schema: &Map<String, Json>, depth: usize) -> Result<Vec<Form>, String> {
        let values = schema.get("const").map_or(listed(schema, "enum"), std::slice::from_ref);
        let mut types: Vec<&str> = listed(schema, "type").iter().filter_map(Json::as_str).collect();
        if types.is_empty() {
            let implied = [("properties", "object"), ("items", "array")];
            types.extend(implied.iter().filter(|it| schema.contains_key(it.0)).map(|it| it.1));
            for ty in values.iter().map(type_of) {
                types.extend((!types.contains(&ty)).then_some(ty));
            }
        }
        let mut forms = Vec::new();
        for ty in types {
            let is_of_type = |it: &&Json| type_of(it) == ty || it.is_number() && ty == "number";
            let allowed: Vec<Json> = values.iter().filter(is_of_type).cloned().collect();
            let scalar =
                ["string", "integer", "number", "boolean"].into_iter().find(|it| *it == ty);
            let kind = match (ty, scalar) {
                _ if allowed.is_empty() && !values.is_empty() => continue,
                (_, Some(scalar)) => FormKind::Scalar(scalar, allowed),
                ("array", _) => FormKind::List(
                    self.form(schema.get("items").unwrap_or(&Json::Null), depth + 1)
                        .map_err(|it| format!("its items: {it}"))?
                        .into(),
                ),
                ("object", _) => FormKind::Object(self.fields(schema, depth)?),
                _ => FormKind::Null,
            };
            let limits = LIMITS.iter().filter(|(_, types)| types.split(' ').any(|it| it == ty));
            let limits = limits.filter_map(|(keyword, _)| {
                Some((keyword.to_string(), schema.get(*keyword)?.clone()))
            });
            forms.push(Form { limits: limits.collect(), ..Form::plain(kind) });
        }
        if forms.is_empty() { Err("it has no `type`".into()) } else { Ok(forms) }
    }

    fn fields(&mut self, schema: &Map<String, Json>, depth: usize) -> Result<Vec<Field>, String> {
        let properties =
            schema.get("properties").and_then(Json::as_object).filter(|it| !it.is_empty());
        let properties = properties.ok_or("it is an object with no `properties`")?;
        if let Some(name) = listed(schema, "required")
            .iter()
            .filter_map(Json::as_str)
            .find(|it| !properties.contains_key(*it))
        {
            return Err(format!("it requires `{name}`, which is not among its properties"));
        }
        let field = |(name, property): (&String, &Json)| {
            Ok(Field {
                form: self.form(property, depth + 1).map_err(|cause| {
                    match cause.starts_with("it refers") && depth > 0 {
                        true => cause,
                        false => format!("`{name}`: {cause}"),
                    }
                })?,
                is_required: listed(schema, "required").iter().any(|it| it == name),
                name: name.clone(),
            })
        };
        properties.iter().map(field).collect()
    }
}
