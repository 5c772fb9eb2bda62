//! Binds each name that compiled code reads to a slot of the row or to a constant. The code then
//! cannot read anything that the node's cache key does not cover.

use std::collections::HashSet;

use minijinja::machinery::{Instruction, Instructions};

use super::{convert, line_within};
use crate::expr::scope::{Binding, Scope};
use oraclebuild_core::error::{Location, Result};

pub fn bind_names(
    code: &mut Instructions<'static>,
    start: &Location,
    scope: &mut dyn Scope,
) -> Result<Vec<(&'static str, usize)>> {
    // `frames` has the locals of each open loop or `with` block, and `ended` those of closed
    // blocks.
    let (mut frames, mut ended) = (vec![HashSet::from(["loop"])], HashSet::new());
    let mut slots = Vec::new();
    for index in 0.. {
        let name = match code.get(index) {
            None => break,
            Some(Instruction::StoreLocal(name)) => {
                frames.last_mut().map(|it| it.insert(*name));
                continue;
            }
            Some(Instruction::PushLoop(_) | Instruction::PushWith) => {
                frames.push(HashSet::new());
                continue;
            }
            Some(Instruction::PopLoopFrame | Instruction::PopFrame) if frames.len() > 1 => {
                ended.extend(frames.pop().into_iter().flatten());
                continue;
            }
            Some(Instruction::Lookup(name)) => *name,
            Some(_) => continue,
        };
        let (field, after) = match (code.get(index + 1), code.get(index + 2)) {
            (Some(Instruction::GetAttr(field)), _) => (Some(field.to_string()), index + 2),
            (Some(Instruction::LoadConst(key)), Some(Instruction::GetItem)) => {
                (key.as_str().map(str::to_owned), index + 3)
            }
            _ => (None, index + 1),
        };
        if let ("null", Some(lookup)) = (name, code.get_mut(index)) {
            *lookup = Instruction::LoadConst(().into());
            continue;
        }
        if frames.iter().any(|it| it.contains(name))
            || scope.is_pinned() && ended.contains(name) && !scope.knows(name)
        {
            continue;
        }
        let at = line_within(start, code.get_line(index).unwrap_or(1));
        let load = match scope.bind(name, field.as_deref(), &at)? {
            Binding::Whole(slot) => {
                slots.push((name, slot));
                continue;
            }
            Binding::Constant(value) => Instruction::LoadConst(convert::to_jinja(&value)),
            Binding::Field(slot) => {
                let name: &str = format!("#{slot}").leak();
                slots.push((name, slot));
                Instruction::Lookup(name)
            }
        };
        for (offset, new) in [(0, load), (1, Instruction::Jump(after))] {
            if let Some(old) = code.get_mut(index + offset) {
                *old = new;
            }
        }
    }
    slots.sort_unstable();
    slots.dedup();
    Ok(slots)
}
