//! Finding globals and types by name, first in the probe's own unit and then in the others.

use super::catalogue::{Catalogue, Item, is_structure};
use super::place::{Object, Place, Unavailable};
use super::{Context, expression_error};
use crate::ExpressionError;
use crate::dwarf::file::{EntryId, UnitId};
use gimli::DwTag;
use tracewright_sort::SharedSort;
use wildmatch::WildMatch;

/// Selects one of a catalogue's lists: its variables or its types.
type ItemList<'data> = for<'a> fn(&'a Catalogue<'data>) -> &'a [Item<'data>];

struct Candidate {
    id: EntryId,
    tag: DwTag,
    qualified: String,
    /// How near its scope is to the probe's, where higher is nearer. It is `None` if the code at
    /// the probe could not use the name as given.
    nearness: Option<usize>,
}

impl<'data> Context<'_, 'data> {
    /// The units that describe the code at the probe. With link-time optimisation or dwz, there are
    /// several.
    pub(super) fn own_units(&self) -> Vec<UnitId> {
        let Some(site) = &self.site else { return Vec::new() };
        let mut units = vec![self.declaration(site.scope).unit, site.function.unit];
        units.dedup();
        let mut next = 0;
        while let Some(&unit) = units.get(next) {
            for import in &self.catalogue(unit).imports {
                units.extend((!units.contains(import)).then_some(import));
            }
            next += 1;
        }
        units
    }

    pub(super) fn units_matching(&self, glob: &str) -> Vec<UnitId> {
        let patterns = [glob, &format!("*/{glob}")].map(WildMatch::new);
        let is_match = |id: &UnitId| {
            let Ok(unit) = self.types.files.unit(*id) else { return false };
            let [folder, name] = [unit.comp_dir, unit.name]
                .map(|it| it.map(|it| it.to_string_lossy()).unwrap_or_default());
            let path = std::path::Path::new(&*folder).join(&*name);
            patterns.iter().any(|it| it.matches(&name) || it.matches(&path.to_string_lossy()))
        };
        self.all_units().iter().copied().filter(is_match).collect()
    }

    pub(super) fn names_in(&self, units: &[UnitId], list: ItemList<'data>) -> Vec<String> {
        let items = units.iter().flat_map(|&unit| list(self.catalogue(unit)));
        let mut names: Vec<_> = items.map(|item| item.name).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect()
    }

    /// The items whose qualified names end with `name`, and whose scope is nearest to the probe's.
    fn candidates(&self, units: &[UnitId], list: ItemList<'data>, name: &str) -> Vec<Candidate> {
        let (is_rooted, name) = name.strip_prefix("::").map_or((false, name), |name| (true, name));
        let before_arguments = name.split('<').next().unwrap_or(name);
        let lasts =
            [name, before_arguments].map(|it| &name[it.rfind("::").map_or(0, |at| at + 2)..]);
        let scope = self.site.as_ref().filter(|_| !is_rooted).map(|it| self.qualifiers(it.scope));
        let scope = scope.unwrap_or_default();
        let mut found = Vec::new();
        for &unit in units {
            for item in list(self.catalogue(unit)) {
                let Some(last) = lasts.iter().find(|it| it.as_bytes() == item.name) else {
                    continue;
                };
                let id = EntryId { unit, offset: item.offset };
                let qualified = self.qualifiers(id) + last;
                let Some(outer) = qualified.strip_suffix(name) else { continue };
                if outer.is_empty() || (outer.ends_with("::") && !is_rooted) {
                    let nearness = scope.starts_with(outer).then_some(outer.len());
                    found.push(Candidate { id, tag: item.tag, qualified, nearness });
                }
            }
        }
        let best = found.iter().map(|it| it.nearness).max();
        found.retain(|it| Some(it.nearness) == best);
        found
    }

    pub(super) fn global(
        &self,
        near: &[UnitId],
        name: &str,
    ) -> Result<Option<Object>, ExpressionError> {
        let found = self.candidates(near, |it| &it.variables, name);
        let Some(first) = sole(&found, name)? else { return Ok(None) };
        let is_external = |id| self.is_exported(id);
        let defined = |found: &[Candidate], wants_external| -> Vec<Object> {
            let fitting = found.iter().filter(|it| is_external(it.id) == wants_external);
            let objects = fitting.map(|it| self.object(self.place_of(it.id), self.kind_of(it.id)));
            objects.filter(|it| it.place != Place::Missing(Unavailable::OptimisedOut)).collect()
        };
        if !found.iter().any(|it| is_external(it.id)) {
            let statics = defined(&found, false);
            let is_one =
                found.iter().all(|it| self.declaration(it.id) == self.declaration(first.id));
            if !is_one
                && !statics.is_empty()
                && statics.iter().any(|it| it.place != statics[0].place)
            {
                let cause = format!("several files have a `{name}`: use `@var(\"{name}@FILE\")`");
                return Err(expression_error(cause));
            }
            let gone = || Object::at(Err(Unavailable::OptimisedOut), self.kind_of(first.id));
            return Ok(Some(statics.into_iter().next().unwrap_or_else(gone)));
        }
        let elsewhere = || {
            let name = format!("::{}", first.qualified);
            defined(&self.candidates(self.all_units(), |it| &it.variables, &name), true).pop()
        };
        let declared =
            || found.iter().find(|it| is_external(it.id)).map(|it| self.by_symbol(it.id));
        Ok(defined(&found, true).pop().or_else(elsewhere).or_else(declared))
    }

    /// Finds a variable through its symbol, for when its definition has no DWARF.
    fn by_symbol(&self, id: EntryId) -> Object {
        let address = [gimli::DW_AT_linkage_name, gimli::DW_AT_name]
            .into_iter()
            .find_map(|attribute| self.types.inherited(id, attribute))
            .and_then(|(id, name)| self.types.files.unit(id.unit).ok()?.attr_string(name).ok())
            .and_then(|name| self.address_of_symbol(name.slice()));
        let reason = Unavailable::Unknown("it is defined in another module, or was optimised out");
        Object::at(address.ok_or(reason), self.kind_of(id))
    }

    pub(super) fn type_named(&self, text: &str) -> Result<EntryId, ExpressionError> {
        let (keyword, name) = match text.trim().split_once(' ') {
            Some((word @ ("struct" | "class" | "union" | "enum"), name)) => (word, name.trim()),
            _ => ("", text.trim()),
        };
        let fits = |it: &Candidate| match keyword {
            "" => true,
            "union" => it.tag == gimli::DW_TAG_union_type,
            "enum" => it.tag == gimli::DW_TAG_enumeration_type,
            _ => is_structure(it.tag) && it.tag != gimli::DW_TAG_union_type,
        };
        let look = |units: &[UnitId]| {
            let mut found = self.candidates(units, |it| &it.types, name);
            found.retain(fits);
            // In C, a bare name means the typedef if there is one.
            if found.iter().any(|it| it.tag == gimli::DW_TAG_typedef) {
                found.retain(|it| it.tag == gimli::DW_TAG_typedef);
            }
            self.sole_type(&found, name)
        };
        let found = match look(&self.own_units())? {
            None => look(self.all_units())?.or_else(|| self.base_type_spelled(name)),
            own => own,
        };
        found.ok_or_else(|| ExpressionError {
            cause: format!("there is no type `{text}`"),
            choices: Some((name.into(), self.names_in(self.all_units(), |it| &it.types))),
        })
    }

    /// Finds a base type whatever the order of its words. GCC writes `long unsigned int` where
    /// clang writes `unsigned long`.
    fn base_type_spelled(&self, name: &str) -> Option<EntryId> {
        fn words(name: &[u8]) -> Vec<&[u8]> {
            let words = name.split(|&byte| byte == b' ').filter(|&word| word != b"int");
            let mut words: Vec<_> = words.collect();
            words.shared_sort();
            words
        }
        self.all_units().iter().find_map(|&unit| {
            let mut bases =
                self.catalogue(unit).types.iter().filter(|it| it.tag == gimli::DW_TAG_base_type);
            let found = bases.find(|it| words(it.name) == words(name.as_bytes()))?;
            Some(EntryId { unit, offset: found.offset })
        })
    }

    /// The DIE that defines a structure. If this unit only declares it, the others are searched.
    pub(super) fn definition(&self, id: EntryId) -> Result<EntryId, ExpressionError> {
        if self.types.entry(id).is_some_and(|it| it.attr(gimli::DW_AT_declaration).is_none()) {
            return Ok(id);
        }
        let name = self.qualifiers(id) + &self.types.name(id).unwrap_or_default();
        let mut found = self.candidates(self.all_units(), |it| &it.types, &format!("::{name}"));
        found.retain(|it| is_structure(it.tag));
        let found = self.sole_type(&found, &name)?;
        found.ok_or_else(|| {
            expression_error(format!("`{name}` is only declared in this module's DWARF"))
        })
    }

    /// The one type that the candidates describe. Units repeat the types of their headers, but two
    /// units may also give one name to different types.
    fn sole_type(
        &self,
        found: &[Candidate],
        name: &str,
    ) -> Result<Option<EntryId>, ExpressionError> {
        let Some(first) = sole(found, name)? else { return Ok(None) };
        let outline = |it: &Candidate| {
            let (id, entry) = match it.tag {
                gimli::DW_TAG_typedef => self.types.bare_type(it.id)?,
                _ => (it.id, self.types.entry(it.id)?),
            };
            let size = entry.attr_value(gimli::DW_AT_byte_size)?.udata_value();
            let members = self.types.children(id)?.into_iter().filter(|(_, it)| {
                it.tag() == gimli::DW_TAG_member && it.attr(gimli::DW_AT_declaration).is_none()
            });
            // Compilers spell the names of their hidden members differently.
            let named = members.filter(|(_, it)| it.attr(gimli::DW_AT_artificial).is_none());
            Some((size, named.map(|(id, _)| self.types.name(id)).collect::<Vec<_>>()))
        };
        let mut outlines = found.iter().filter_map(outline);
        match outlines.next().is_some_and(|first| outlines.any(|other| other != first)) {
            true => {
                Err(expression_error(format!("source files define `{name}` in different ways")))
            }
            false => Ok(Some(first.id)),
        }
    }
}

/// The first candidate, or an error unless all are in one namespace.
fn sole<'a>(found: &'a [Candidate], name: &str) -> Result<Option<&'a Candidate>, ExpressionError> {
    let mut names: Vec<_> = found.iter().map(|it| it.qualified.clone()).collect();
    names.shared_sort();
    names.dedup();
    if names.len() > 1 {
        let cause = format!("`{name}` is in several namespaces");
        return Err(ExpressionError { cause, choices: Some((name.into(), names)) });
    }
    Ok(found.first())
}
