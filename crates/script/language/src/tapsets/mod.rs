//! The libraries of functions, globals and aliases: our own in `tapsets/`, those that `generated`
//! writes for one script, and the user's. A script gets only what it uses.

mod generated;

use crate::error::{ScriptResult, Texts};
use crate::parse::{self, AstKind, AstNode, File, Function, Macros};
use crate::{Point, Source, points};
use rustc_hash::FxHashSet;
use std::mem::take;
use std::rc::Rc;

macro_rules! embedded {
    ($($name:literal),*) => {
        [$((concat!("tapsets/", $name), include_str!(concat!("../../tapsets/", $name)))),*]
    };
}

const EMBEDDED: [(&str, &str); 9] = embedded!(
    "macros.stp",
    "task.stp",
    "symbols.stp",
    "values.stp",
    "time.stp",
    "process.stp",
    "files.stp",
    "memory.stp",
    "network.stp"
);

/// The call's name or glob, in a point such as `syscall.read.return`.
pub fn syscall_in(point: &Point) -> Option<&str> {
    let [first, call, ..] = &point.components[..] else { return None };
    ["syscall", "nd_syscall"].contains(&&*first.name).then_some(&call.name)
}

thread_local! {
    /// Our own tapsets: their texts, their macros and their syntax trees.
    static OURS: (Texts, Macros, Vec<File>) = {
        let mut texts = Texts::default();
        let mut macros = Macros::default();
        let read = |(name, text)| {
            let text = texts.add(name, text, true);
            parse::parse(&text, &[], &mut macros).ok().expect("our own tapsets parse")
        };
        let files = EMBEDDED.map(read).into();
        (texts, macros, files)
    };
}

/// Parses a script, and adds what it uses of the libraries. `texts` gets all that errors may point at.
pub fn parse_with_libraries(source: &Source, texts: &mut Texts) -> ScriptResult<File> {
    let (our_texts, mut macros, mut ours) = OURS.with(Clone::clone);
    *texts = our_texts;
    let mut read = |name: &str, text: &str, is_embedded| {
        parse::parse(&texts.add(name, text, is_embedded), source.arguments, &mut macros)
    };
    let user_texts = source.tapsets.iter().map(|(_, text)| &**text);
    if user_texts.chain([source.text]).any(|text| text.contains("@prometheus")) {
        read("tapsets/metrics", &generated::metric_macros(), true)?;
    }
    let each = source.tapsets.iter().map(|(name, text)| read(name, text, false));
    let mut libraries = each.collect::<ScriptResult<Vec<_>>>()?;
    let script = read(source.name, source.text, false)?;
    if script.handlers.is_empty() {
        return Err(script.end.error("the script has no probes"));
    }
    let calls = generated::syscalls(libraries.iter().chain([&script]).flat_map(syscalls_named));
    ours.push(read("tapsets/syscalls", &calls, true)?);
    ours.push(read("tapsets/arguments", &generated::arguments(source.arguments.len()), true)?);
    // The first definition of a name wins.
    libraries.extend(ours);
    link(script, libraries)
}

fn syscalls_named(file: &File) -> impl Iterator<Item = &str> {
    let specs =
        file.handlers.iter().map(|it| &it.specs).chain(file.aliases.iter().map(|it| &it.specs));
    specs.flatten().filter_map(|spec| syscall_in(&spec.point))
}

/// The names that a script has for variables of its own, so that a global of ours is not meant.
fn own_variables(script: &File) -> FxHashSet<String> {
    let parameters = script.functions.iter().flat_map(|function| &function.parameters);
    let mut names: FxHashSet<_> = parameters.map(|(name, _)| name.text.clone()).collect();
    let handlers = script.handlers.iter().map(|handler| &handler.body);
    let functions = script.functions.iter().map(|function| &function.body);
    let aliases = script.aliases.iter().flat_map(|alias| &alias.prologue);
    for body in handlers.chain(functions).chain(aliases) {
        body.walk(&mut |node: &AstNode| match &node.kind {
            AstKind::Foreach { keys, value, .. } => {
                names.extend(keys.iter().chain(value).map(|name| name.text.clone()));
            }
            AstKind::Try(name) => names.extend(name.iter().map(|name| name.text.clone())),
            _ => names.extend(node.assigned_name().map(str::to_owned)),
        });
    }
    // Our macros assign to these.
    names.retain(|name| !name.starts_with("__"));
    names
}

/// The names that a script mentions, once its aliases are expanded.
fn mentioned(script: &File) -> ScriptResult<FxHashSet<String>> {
    let expanded = points::expand(script)?;
    let mut statements: Vec<_> = expanded.iter().flat_map(|it| &it.statements).copied().collect();
    statements.extend(script.functions.iter().map(|function| &function.body));
    // Many points may share one large handler.
    statements.sort_by_key(|&statement| std::ptr::from_ref(statement));
    statements.dedup_by_key(|statement| std::ptr::from_ref(*statement));
    let mut names = FxHashSet::default();
    statements.into_iter().for_each(|statement| statement.add_names(&mut names));
    Ok(names.into_iter().map(str::to_owned).collect())
}

fn link(mut script: File, mut libraries: Vec<File>) -> ScriptResult<File> {
    let own = own_variables(&script);
    script.aliases.extend(libraries.iter_mut().flat_map(|library| take(&mut library.aliases)));
    loop {
        let mut wanted = mentioned(&script)?;
        let functions = script.functions.iter().map(|function| &function.name.text);
        let mut missing_functions = wanted.clone();
        functions.for_each(|name| _ = missing_functions.remove(name));
        script.globals.iter().for_each(|global| _ = wanted.remove(&global.name.text));
        let before = script.functions.len() + script.globals.len();
        for library in &mut libraries {
            let size = script.functions.len() + script.globals.len();
            let is_missing = |it: &mut Rc<Function>| missing_functions.contains(&it.name.text);
            let functions: Vec<_> = library.functions.extract_if(.., is_missing).collect();
            functions.iter().for_each(|it| _ = missing_functions.remove(&it.name.text));
            script.functions.extend(functions);
            script.globals.extend(library.globals.extract_if(.., |it| {
                !(it.is_embedded && own.contains(&it.name.text)) && wanted.remove(&it.name.text)
            }));
            // A library's probes set up its globals, so they come with any part of it.
            if script.functions.len() + script.globals.len() > size {
                script.handlers.splice(0..0, take(&mut library.handlers));
            }
        }
        if script.functions.len() + script.globals.len() == before {
            return Ok(script);
        }
    }
}
