//! Parses numbers from text, but only when no digits would be lost.

use crate::table::Value;

/// An `f64` always keeps this many significant digits. Printing one takes up to `PRINTED_DIGITS`.
pub const FLOAT_DIGITS: usize = 15;
const PRINTED_DIGITS: usize = 17;
/// A number with no more decimals than this may be an exact amount, such as money.
const AMOUNT_DECIMALS: usize = 6;

/// Parses a number in JSON syntax. Returns `None` if no integer or float can hold all its digits.
pub fn exact(text: &str) -> Option<Value> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, ""));
    let decimals = mantissa.split_once('.').map(|it| it.1.len());
    if decimals.is_none() && exponent.is_empty() {
        return text
            .parse::<i64>()
            .map(Value::from)
            .or_else(|_| text.parse::<u64>().map(Value::from))
            .ok();
    }
    let number: f64 = text.parse().ok()?;
    if mantissa.len() <= FLOAT_DIGITS && exponent.is_empty() {
        return Some(number.into());
    }
    let digits = mantissa.replace(['-', '.'], "");
    let digits = digits.trim_matches('0');
    let is_amount = exponent.is_empty() && decimals <= Some(AMOUNT_DECIMALS);
    let prints_the_same = || {
        let printed = format!("{:.*e}", digits.len() - 1, number.abs()).replace('.', "");
        let printed = printed.split('e').next().unwrap_or_default();
        // pandas may round the last of its 10 or 15 decimals the other way.
        let distance =
            printed.parse::<u128>().ok().zip(digits.parse().ok()).map(|(a, b)| a.abs_diff(b));
        printed == digits || distance == Some(1) && matches!(decimals, Some(10 | 15))
    };
    let is_kept = match digits.len() {
        0 => true,
        _ if number == 0.0 || !number.is_finite() => false,
        length if length <= FLOAT_DIGITS => true,
        // Accept a printed float, even though some programs get its last digit slightly wrong.
        length if length <= PRINTED_DIGITS && !is_amount => true,
        length => length < 800 && prints_the_same(),
    };
    is_kept.then(|| number.into())
}

/// Parses NaN or an infinity, as data frames and JSON writers spell them.
pub fn not_finite(text: &str) -> Option<Value> {
    let words = ["nan", "NaN", "inf", "Inf", "Infinity"];
    let is_named = words.contains(&text.strip_prefix(['-', '+']).unwrap_or(text));
    is_named.then(|| text.parse().ok().map(Value::any_float))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_printed_float_is_read_back_and_no_digit_is_lost() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..3000 {
            let number = if random.bool() {
                f64::from_bits(random.u64(..0x7ff << 52))
            } else {
                random.f64() * 1e12
            };
            for text in [format!("{number:?}"), format!("{number:.16e}"), format!("{number:.18e}")]
            {
                assert_eq!(exact(&text), Some(number.into()), "{text}");
            }
        }
        assert!(exact("624.802084152476254").is_some());
        for text in [
            "99999999999999.99",
            "12345678901234567.89",
            "18446744073709551616",
            "1700000000.123456716",
            "1.000000000000000001",
            "1e999",
            "1e-999",
            "0.1234567890123456789012",
        ] {
            assert_eq!(exact(text), None, "{text}");
        }
    }
}
