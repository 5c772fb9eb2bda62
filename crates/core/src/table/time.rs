//! Parses and formats timestamps. Rows hold them as RFC 3339 text in UTC, so that expressions can
//! compare and slice them.

use std::sync::LazyLock;

use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;
use jiff::{Timestamp, civil};
use regex::Regex;

/// Formats a Unix time. Returns `None` outside the years 1 to 9999, since common tools cannot show
/// such dates.
pub fn from_nanoseconds(nanoseconds: i128) -> Option<String> {
    const YEAR_ONE: i64 = -62_135_596_800;
    let seconds = i64::try_from(nanoseconds.div_euclid(1_000_000_000)).ok()?;
    let time = Timestamp::new(seconds, nanoseconds.rem_euclid(1_000_000_000) as i32).ok()?;
    (seconds >= YEAR_ONE).then(|| time.to_string())
}

/// RFC 3339 text for any year. A year outside 0 to 9999 gets a sign and six digits, as in ISO 8601.
pub fn in_any_year(nanoseconds: i128) -> String {
    // The calendar repeats itself every 400 years.
    const CYCLE: i128 = 146_097 * 86_400 * 1_000_000_000;
    let text = from_nanoseconds(nanoseconds.rem_euclid(CYCLE)).unwrap_or_default();
    let (year, rest) = text.split_once('-').unwrap_or_default();
    match year.parse::<i128>().unwrap_or_default() + 400 * nanoseconds.div_euclid(CYCLE) {
        year @ 0..=9999 => format!("{year:04}-{rest}"),
        year => format!("{year:+07}-{rest}"),
    }
}

/// Parses a date or time in any common format. A time with no zone is taken as UTC.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    if let Ok(zoned) = rfc2822::parse(text) {
        return Ok(zoned.timestamp());
    }
    let iso = numeric_date_as_iso(text)?.unwrap_or_else(|| text.to_owned());
    let named_month = || {
        ["%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y"]
            .iter()
            .filter_map(|format| strtime::parse(format, text).ok()?.to_date().ok())
            .find(|date| date.year() > 999)
    };
    let local = || iso.parse().ok().or_else(|| named_month().map(civil::DateTime::from));
    (iso.parse().ok())
        .or_else(|| Offset::UTC.to_timestamp(local()?).ok())
        .ok_or_else(|| "is not a date; write it as YYYY-MM-DD".into())
}

fn numeric_date_as_iso(text: &str) -> Result<Option<String>, String> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([0-9]{1,4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,4})([ T].*)?$").expect("valid")
    });
    let Some(found) = DATE.captures(text) else { return Ok(None) };
    let [a, b, c] = [1, 2, 3].map(|part| found[part].parse::<u32>().unwrap_or_default());
    let (year, month, day) = match (found[1].len(), found[3].len()) {
        (4, _) => (a, b, c),
        (_, 4) if a > 12 || a == b => (c, b, a),
        (_, 4) if b > 12 => (c, a, b),
        _ => {
            return Err(
                "is ambiguous: day or month could come first; write it as YYYY-MM-DD".into()
            );
        }
    };
    let clock = found.get(4).map_or("", |clock| clock.as_str());
    Ok(Some(format!("{year:04}-{month:02}-{day:02}{clock}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_day_agree() {
        for text in [
            "2024-03-15",
            "2024/3/15",
            "20240315",
            "15.03.2024",
            "3/15/2024",
            " 15 March 2024",
            "Mar 15, 2024",
            "15-Mar-2024",
            "2024-03-15 00:00",
            "2024-03-15T02:00:00+02:00",
            "Fri, 15 Mar 2024 00:00:00 +0000",
        ] {
            assert_eq!(parse(text).unwrap().to_string(), "2024-03-15T00:00:00Z", "{text}");
        }
    }

    #[test]
    fn far_years_keep_their_day() {
        let day = |count: i128| in_any_year(count * 86_400_000_000_000);
        assert_eq!(
            [day(2_932_896), day(2_932_897), day(-719_529)],
            ["9999-12-31T00:00:00Z", "+010000-01-01T00:00:00Z", "-000001-12-31T00:00:00Z"]
        );
        assert_eq!(in_any_year(-1), "1969-12-31T23:59:59.999999999Z");
    }

    #[test]
    fn doubtful_dates_are_refused() {
        assert!(parse("01/02/2024").unwrap_err().contains("ambiguous"));
        for text in ["2024-02-30", "soon", "", "15-Mar-24"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
