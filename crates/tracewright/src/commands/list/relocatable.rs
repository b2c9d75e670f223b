//! The functions of a kernel module, or of any other file that is not linked yet.

use super::place::InSection;
use super::{Place, no_match};
use crate::failure::Failure;
use tracewright_abi::FileOffset;
use tracewright_analysis::Glob;
use tracewright_binary::{Binary, Part, Point, Role, SectionEntry, SourcePattern};

pub(super) fn places(binary: &Binary, point: &Point) -> Result<Vec<Place>, Failure> {
    let (glob, part) = match point {
        Point::Function { source, part } if source.file.is_none() && *part != Part::Inline => {
            (&source.function, *part)
        }
        _ => {
            let message = format!(
                "`{point}` cannot be placed in {}, which is not linked",
                binary.path().display()
            );
            return Err(Failure::new(message).advise("name its functions, as in 'function(\"*\")'"));
        }
    };
    let unreadable =
        |error: tracewright_binary::Error| Failure::cannot("read", binary.path(), error.cause());
    let all = binary.section_entries().map_err(unreadable)?;
    let wanted = Glob::from(glob.as_str());
    let all = all.into_iter().filter(|it| it.function.role != Role::Part);
    let (mut found, others): (Vec<_>, Vec<_>) =
        all.partition(|it| wanted.matches_function(&it.function.name));
    found.dedup_by_key(|it| (it.section_offset, it.function.start));
    if found.is_empty() {
        let names = others.iter().map(|it| &*it.function.name);
        return Err(no_match::among(binary, no_match::FUNCTION, glob, names));
    }
    let place = |SectionEntry { function, section, section_offset }| {
        let address = function.entry.map_err(unreadable)?;
        let point = Point::Function { source: SourcePattern::named(&function.name), part };
        Ok(Place {
            function: Some(function.name),
            section: Some(InSection {
                name: section,
                file_offset: FileOffset(section_offset.0.wrapping_add(address.0)),
            }),
            ..Place::new(point, "function", Some(address))
        })
    };
    found.into_iter().map(place).collect()
}
