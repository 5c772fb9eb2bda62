//! Token counts, and the prices that the user sets for them.

use std::ops::{Add, Mul};

use serde::{Deserialize, Serialize};

use oraclebuild_core::error::Result;
use oraclebuild_lang::{Key, Takes, Yaml};

/// OpenAI and Anthropic both bill a write to the prompt cache at this multiple of plain input.
const CACHE_WRITE_FACTOR: f64 = 1.25;

/// Token counts that do not overlap. They are fractional for one row's share of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    /// The answer and any reasoning.
    pub output: f64,
}

impl Tokens {
    pub fn all_input(&self) -> f64 {
        self.input + self.cached_input + self.cache_write
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input + other.input,
            cached_input: self.cached_input + other.cached_input,
            cache_write: self.cache_write + other.cache_write,
            output: self.output + other.output,
        }
    }
}

impl Mul<f64> for Tokens {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            input: self.input * factor,
            cached_input: self.cached_input * factor,
            cache_write: self.cache_write * factor,
            output: self.output * factor,
        }
    }
}

/// Dollars for a million tokens of each kind.
#[derive(Clone, Copy, Default)]
pub struct Price(Tokens);

impl Price {
    pub const KEYS: [Key; 4] = [
        Key::needed("input", Takes::Number, "For a million tokens sent."),
        Key::needed("output", Takes::Number, "For a million tokens received."),
        Key::new("cached_input", Takes::Number, "Default `input`."),
        Key::new("cache_write", Takes::Number, "Default 1.25 times `input`."),
    ];
    pub fn read(yaml: &Yaml) -> Result<Self> {
        yaml.allow_keys(&Self::KEYS, "a price")?;
        let dollars = |it: &Yaml| {
            let number = it.number().ok().filter(|it| *it >= 0.0);
            number.ok_or_else(|| it.expected("dollars for a million tokens, as a bare number"))
        };
        let input = dollars(yaml.need("input")?)?;
        let or = |key: &str, default: f64| yaml.get(key).map_or(Ok(default), dollars);
        Ok(Self(Tokens {
            input,
            cached_input: or("cached_input", input)?,
            cache_write: or("cache_write", input * CACHE_WRITE_FACTOR)?,
            output: dollars(yaml.need("output")?)?,
        }))
    }

    pub fn of(&self, tokens: Tokens) -> f64 {
        let Tokens { input, cached_input, cache_write, output } = self.0;
        let inputs = input * tokens.input
            + cached_input * tokens.cached_input
            + cache_write * tokens.cache_write;
        (inputs + output * tokens.output) / 1e6
    }

    /// The cost if all the input is billed at the highest input price.
    pub fn at_worst(&self, input_tokens: f64, output_tokens: f64) -> f64 {
        let Tokens { input, cached_input, cache_write, output } = self.0;
        (input.max(cached_input).max(cache_write) * input_tokens + output * output_tokens) / 1e6
    }
}
