//! Values as the `$` suffix shows them, in SystemTap's manner: `{.id=7, .item="tea"}`.

use crate::{Fault, Snapshot, Text};
use tracewright_binary::{Term, Type, ValuePlan};

/// What is shown for a value that the compiler did not keep.
pub const OPTIMISED_OUT: &str = "<optimised out>";
/// The most bytes of a string that are shown.
pub(crate) const MAX_SHOWN_BYTES: usize = 256;

/// Formats a value from a snapshot. Inside a structure, what cannot be read is shown as `?`.
pub fn pretty(reading: &ValuePlan, snapshot: &Snapshot) -> Result<String, Fault> {
    let inner = |reading| pretty(reading, snapshot).unwrap_or("?".into());
    Ok(match reading {
        ValuePlan::Number { bits, kind } => number(bits.evaluate(snapshot)?, kind),
        ValuePlan::Text { address, length, ends_at_zero } => {
            text(address.evaluate(snapshot)?, length.as_ref(), *ends_at_zero, snapshot)?
        }
        ValuePlan::Members(members) => {
            let shown: Vec<_> =
                members.iter().map(|(name, it)| (name, pretty(it, snapshot))).collect();
            // A bad pointer to a structure fails for every member.
            if let Some((_, Err(fault))) =
                shown.first().filter(|_| shown.iter().all(|it| it.1.is_err()))
            {
                return Err(*fault);
            }
            let each =
                shown.into_iter().map(|(name, it)| format!(".{name}={}", it.unwrap_or("?".into())));
            format!("{{{}}}", each.collect::<Vec<_>>().join(", "))
        }
        ValuePlan::Elements(elements, has_more) => {
            let each = elements.iter().map(inner).chain(has_more.then(|| "...".into()));
            format!("[{}]", each.collect::<Vec<_>>().join(", "))
        }
        ValuePlan::Variants(variants) => {
            for (test, name, reading) in variants {
                match reading {
                    _ if test.evaluate(snapshot)? == 0 => {}
                    ValuePlan::Members(members) if members.is_empty() => return Ok(name.clone()),
                    _ if name.is_empty() => return pretty(reading, snapshot),
                    _ => return Ok(format!("{name}{}", inner(reading))),
                }
            }
            "?".into()
        }
        ValuePlan::Hidden => "{...}".into(),
        ValuePlan::OptimisedOut => OPTIMISED_OUT.into(),
        ValuePlan::Unknown(_) => "?".into(),
    })
}

fn number(bits: u64, kind: &Type) -> String {
    match kind {
        Type::Integer { labels, .. }
            if let Some((name, _)) = labels.iter().find(|it| it.1 == bits) =>
        {
            name.clone()
        }
        Type::Integer { is_signed: true, .. } => bits.cast_signed().to_string(),
        Type::Integer { .. } => bits.to_string(),
        Type::Bool => (bits != 0).to_string(),
        Type::Float { size: 4 } => f32::from_bits(bits as u32).to_string(),
        Type::Float { .. } => f64::from_bits(bits).to_string(),
        _ => format!("{bits:#x}"),
    }
}

/// Formats a string. A pointer to unreadable memory is shown as a number.
fn text(
    address: u64,
    length: Option<&Term>,
    ends_at_zero: bool,
    snapshot: &Snapshot,
) -> Result<String, Fault> {
    let length = length.map(|length| length.evaluate(snapshot)).transpose()?;
    let most = length.unwrap_or(u64::MAX).min(MAX_SHOWN_BYTES as u64) as usize;
    let whole = (!ends_at_zero).then(|| snapshot.block(address, most).ok()).flatten();
    let read = match whole {
        _ if length == Some(0) => Ok(Text { bytes: <_>::default(), is_cut: false }),
        Some(bytes) => Ok(Text { bytes, is_cut: true }),
        None => snapshot.text(address, most),
    };
    match read {
        Ok(Text { bytes, is_cut }) => {
            let goes_on = (is_cut || !ends_at_zero) && length != Some(bytes.len() as u64);
            Ok(format!("{:?}{}", String::from_utf8_lossy(&bytes), if goes_on { "..." } else { "" }))
        }
        Err(Fault::BadAddress(_)) if length.is_none() => Ok(format!("{address:#x}")),
        Err(fault) => Err(fault),
    }
}
