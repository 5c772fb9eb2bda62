//! The canonical binary encoding of values, format 1. Digests and cache keys are computed over
//! these bytes, so the encoding must never change. See docs/reference/formats.md.

use super::digest::Digest;
use super::value::{Fields, Value};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const UINT: u8 = 4;
const FLOAT: u8 = 5;
const TEXT: u8 = 6;
const LIST: u8 = 7;
const MAP: u8 = 8;

#[derive(Clone, Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    fn varint(&mut self, mut number: u64) -> &mut Self {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.raw(&[number as u8])
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn count(&mut self, count: usize) -> &mut Self {
        self.varint(count as u64)
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.count(bytes.as_ref().len()).raw(bytes.as_ref())
    }

    pub fn digest(&mut self, digest: &Digest) -> &mut Self {
        self.raw(&digest.0)
    }

    pub fn text_value(&mut self, text: &str) -> &mut Self {
        self.raw(&[TEXT]).bytes(text)
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.raw(&[NULL]),
            Value::Bool(value) => self.raw(&[if *value { TRUE } else { FALSE }]),
            Value::Int(number) => self.raw(&[INT]).varint(((number << 1) ^ (number >> 63)) as u64),
            Value::UInt(number) => self.raw(&[UINT]).varint(*number),
            Value::Float(number) => self.raw(&[FLOAT]).raw(&number.to_le_bytes()),
            Value::Text(text) => self.text_value(text),
            Value::List(items) => {
                items.iter().fold(self.raw(&[LIST]).count(items.len()), Self::value)
            }
            Value::Map(fields) => (fields.iter())
                .fold(self.raw(&[MAP]).count(fields.len()), |out, (name, value)| {
                    out.bytes(&**name).value(value)
                }),
        }
    }

    pub fn finish(&self) -> Digest {
        Digest::of(&self.0)
    }
}

impl Value {
    pub fn digest(&self) -> Digest {
        Encoder::default().value(self).finish()
    }
}

/// Reads what `Encoder` wrote. Each method returns `None` if the input is malformed or truncated.
#[derive(Clone)]
pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    fn raw<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.raw()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    pub fn count(&mut self) -> Option<usize> {
        self.varint()?.try_into().ok()
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.0.split_off(..length)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn digest(&mut self) -> Option<Digest> {
        self.raw().map(Digest)
    }

    /// Reads a count, then that many items.
    pub fn many<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<C> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    /// Skips a value without allocating it.
    pub fn skip_value(&mut self) -> Option<()> {
        match self.raw()? {
            [NULL | FALSE | TRUE] => Some(()),
            [INT | UINT] => self.varint().map(drop),
            [FLOAT] => self.raw::<8>().map(drop),
            [TEXT] => self.bytes().map(drop),
            [LIST] => self.many(Self::skip_value),
            [MAP] => self.many(|it| it.bytes().and_then(|_| it.skip_value())),
            _ => None,
        }
    }

    pub fn value(&mut self) -> Option<Value> {
        Some(match self.raw()? {
            [NULL] => Value::Null,
            [FALSE] => Value::Bool(false),
            [TRUE] => Value::Bool(true),
            [INT] => self.varint().map(|n| Value::Int((n >> 1) as i64 ^ -((n & 1) as i64)))?,
            [UINT] => Value::UInt(self.varint()?),
            [FLOAT] => Value::Float(f64::from_le_bytes(self.raw()?)),
            [TEXT] => self.text()?.into(),
            [LIST] => Value::List(self.many(Self::value)?),
            [MAP] => self.many::<_, Fields>(|it| Some((it.text()?.into(), it.value()?)))?.into(),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::digest::hex;

    fn parse(json: &str) -> Value {
        serde_json::from_str::<serde_json::Value>(json).unwrap().into()
    }

    #[test]
    fn golden_bytes() {
        let value = parse(r#"{"b":[null,true,-1,300,1.5],"a":"é"}"#);
        let bytes = hex(&Encoder::default().value(&value).0);
        assert_eq!(bytes, "080201610602c3a9016207050002030103d80405000000000000f83f");
    }

    #[test]
    fn extreme_integers_stay_exact() {
        let json =
            "[-9223372036854775808,9007199254740993,9223372036854775807,18446744073709551615]";
        let bytes = Encoder::default().value(&parse(json)).0.clone();
        assert_eq!(Decoder(&bytes).value().unwrap().to_json(), json);
    }

    #[test]
    fn cut_bytes_decode_to_nothing() {
        let bytes = Encoder::default().value(&parse(r#"{"a":["text",1.5,700]}"#)).0.clone();
        for length in 0..bytes.len() {
            assert_eq!(Decoder(&bytes[..length]).value(), None);
        }
    }
}
