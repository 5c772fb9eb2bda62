//! Reads a record's versions and symbols. Each database has its own fields for some of them.

use serde_json::Value as Json;

use super::Range;

fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn text(json: &Json) -> Option<String> {
    json.as_str().map(str::trim).filter(|it| !it.is_empty()).map(String::from)
}

/// The runs of versions in one item of `affected`. `events` has the events of each of its ranges
/// that is not of commits.
pub(super) fn ranges_in<'a>(
    package: Range,
    events: impl Iterator<Item = &'a Json>,
    [versions, ecosystem_specific, database_specific]: [&'a Json; 3],
) -> Vec<Range> {
    // Go keeps the versions that are not a module's here, and leaves its own range open.
    let custom = items(&ecosystem_specific["custom_ranges"]).iter().map(|it| &it["events"]);
    let mut ranges: Vec<Range> = Vec::new();
    for events in events.chain(custom) {
        let mut open: Option<Range> = None;
        for event in items(events) {
            let [introduced, fixed, last_affected] =
                ["introduced", "fixed", "last_affected"].map(|it| text(&event[it]));
            if introduced.is_some() {
                ranges.extend(open.replace(Range { introduced, ..package.clone() }));
            }
            if fixed.is_some() || last_affected.is_some() {
                let start = open.take().unwrap_or_else(|| package.clone());
                ranges.push(Range { fixed, last_affected, ..start });
            }
        }
        ranges.extend(open);
    }
    let is_open = |it: &Range| it.fixed.is_none() && it.last_affected.is_none();
    if ranges.iter().any(|it| !is_open(it)) && !ecosystem_specific["custom_ranges"].is_null() {
        ranges.retain(|it| !is_open(it));
    }
    // GitHub writes an end that is no release of the package as a condition.
    let known = database_specific["last_known_affected_version_range"].as_str().unwrap_or_default();
    if let Some(range) = ranges.last_mut().filter(|it| is_open(it)) {
        match (known.strip_prefix("<="), known.strip_prefix('<')) {
            (Some(last), _) => range.last_affected = Some(last.trim().into()),
            (_, Some(fixed)) => range.fixed = Some(fixed.trim().into()),
            _ => {}
        }
    }
    if ranges.is_empty() {
        let only = |it: String| Range {
            introduced: Some(it.clone()),
            last_affected: Some(it),
            ..package.clone()
        };
        ranges.extend(items(versions).iter().filter_map(text).map(only));
    }
    if ranges.is_empty() { vec![package] } else { ranges }
}

/// The functions that Go's and Rust's databases name as affected.
pub(super) fn symbols_in(ecosystem_specific: &Json) -> impl Iterator<Item = String> {
    let of_go = items(&ecosystem_specific["imports"]).iter().flat_map(|it| items(&it["symbols"]));
    of_go.chain(items(&ecosystem_specific["affects"]["functions"])).filter_map(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(events: &[Json], others: [Json; 3]) -> Vec<String> {
        let ranges = ranges_in(Range::default(), events.iter(), others.each_ref());
        let ends = |it: Range| [it.introduced, it.fixed, it.last_affected];
        ranges.into_iter().map(|it| ends(it).map(Option::unwrap_or_default).join("|")).collect()
    }

    #[test]
    fn each_databases_way_to_end_a_range_is_read() {
        let none = || [Json::Null, Json::Null, Json::Null];
        let open = [json!([{"introduced": "0"}])];
        let two = json!([{"introduced": "0"}, {"fixed": "1.2"}, {"introduced": "2"}, {"last_affected": "2.1"}]);
        assert_eq!(read(&[two], none()), ["0|1.2|", "2||2.1"]);
        assert_eq!(read(&open, none()), ["0||"]);
        assert_eq!(read(&[], none()), ["||"]);
        assert_eq!(read(&[], [json!(["1.0", 7]), Json::Null, Json::Null]), ["1.0||1.0"]);
        let custom = json!({"custom_ranges": [{"events": [{"introduced": "0"}, {"fixed": "3"}]}]});
        assert_eq!(read(&open, [Json::Null, custom, Json::Null]), ["0|3|"]);
        let known = json!({"last_known_affected_version_range": "<= 4.1"});
        assert_eq!(read(&open, [Json::Null, Json::Null, known]), ["0||4.1"]);
    }
}
