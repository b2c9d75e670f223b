//! The PLT stubs that a point names.

use super::{Place, no_match};
use crate::failure::Failure;
use tracewright_abi::ElfAddress;
use tracewright_analysis::Glob;
use tracewright_binary::{Binary, Point};

pub fn places(binary: &Binary, glob: &str, is_return: bool) -> Result<Vec<Place>, Failure> {
    let all = binary.plt_stubs();
    let all = all.map_err(|error| Failure::cannot("read", binary.path(), error.cause()))?;
    if all.is_empty() {
        return Err(Failure::new(format!("{} has no PLT stubs", binary.path().display())).advise(
            "it is static or was built with -fno-plt; name the called function with 'function(\"f\")'",
        ));
    }
    let wanted = Glob::from(glob);
    let matching = all.iter().filter(|(_, name)| wanted.matches_function(name));
    let places = Vec::from_iter(matching.map(|(stub, name)| {
        let point = Point::Plt { name: name.clone(), is_return };
        Place {
            function: Some(name.clone()),
            ..Place::new(point, "plt", Some(ElfAddress(stub.start)))
        }
    }));
    if places.is_empty() {
        let names = all.iter().map(|(_, name)| &**name);
        return Err(no_match::among(binary, no_match::PLT_STUB, glob, names));
    }
    Ok(places)
}
