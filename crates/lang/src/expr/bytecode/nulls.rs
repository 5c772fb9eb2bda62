//! Patches bytecode to run a guard from `expr/nulls.rs` before each instruction that would
//! mishandle null.

use minijinja::machinery::{Instruction, Instructions};

pub(super) const NO_CACHE: u8 = !0;

/// The guard that an instruction needs, and its number of operands.
pub(super) fn guard_of(instruction: &Instruction<'_>) -> Option<(&'static str, u16)> {
    use Instruction::*;
    Some(match instruction {
        Lt | Lte | Gt | Gte => ("?ordered", 2),
        CompareAndPreserve(op) if format!("{op:?}").starts_with(['L', 'G']) => ("?ordered", 2),
        Add | Sub | Mul | Div | IntDiv | Rem | Pow => ("?all", 2),
        Neg => ("?all", 1),
        Eq | Ne => ("?defined", 2),
        In => ("?within", 2),
        StringConcat => ("?texts", 2),
        Slice => ("?first", 4),
        ApplyFilter("default" | "d" | "tojson", ..) => return None,
        ApplyFilter("replace" | "regex_replace", Some(count), _) => ("?all", *count),
        ApplyFilter("join", Some(count), _) => ("?items", *count),
        ApplyFilter(_, Some(count), _) => ("?first", *count),
        _ => return None,
    })
}

pub fn propagate(code: &mut Instructions<'static>) {
    let end = code.add(Instruction::Jump(u32::MAX));
    for index in 0..end {
        let Some((guard, operands)) = code.get(index).and_then(guard_of) else { continue };
        let detour = code.add(Instruction::ApplyFilter(guard, Some(operands), NO_CACHE));
        let Some(place) = code.get_mut(index) else { continue };
        let guarded = std::mem::replace(place, Instruction::Jump(detour));
        // A non-final comparison in a chain like `a < b < c` leaves two values on the stack.
        let leaves_two = matches!(guarded, Instruction::CompareAndPreserve(_));
        code.add(Instruction::DupTop);
        code.add(Instruction::JumpIfFalse(if leaves_two { detour + 6 } else { index + 1 }));
        code.add(Instruction::UnpackList(operands.into()));
        code.add(guarded);
        code.add(Instruction::Jump(index + 1));
        if leaves_two {
            code.add(Instruction::DupTop);
            code.add(Instruction::Jump(index + 1));
        }
    }
}
