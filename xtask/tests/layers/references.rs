//! What the code of one module defines, imports and refers to.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, ItemMod, ItemUse, UseTree, Visibility};

/// A path as it is written, such as `["super", "ring", "Hit"]`.
pub type Segments = Vec<String>;

/// The names in one module, apart from those in its submodules and under `#[cfg(test)]`.
#[derive(Default)]
pub struct Names {
    /// The items that it defines.
    pub defined: Vec<String>,
    /// Each name that a `use` brings in, with the path that it stands for.
    pub imports: Vec<(String, Segments)>,
    /// The paths before the `*` of its glob imports.
    pub globs: Vec<Segments>,
    /// The paths that it depends on: private imports, and qualified paths in code. A private glob
    /// import ends in `*`. Re-exports are left out.
    pub references: Vec<Segments>,
}

impl Names {
    /// Returns the names among a module's items, and its submodules.
    pub fn collect(items: &[Item]) -> (Self, Vec<&ItemMod>) {
        let mut names = Self::default();
        let mut submodules = Vec::new();
        for item in items.iter().filter(|item| !is_test_only(attributes(item))) {
            match item {
                Item::Mod(submodule) => submodules.push(submodule),
                _ => {
                    names.defined.extend(defined_name(item).map(ToString::to_string));
                    names.visit_item(item);
                }
            }
        }
        (names, submodules)
    }

    fn add_use(&mut self, mut path: Segments, tree: &UseTree, visibility: &Visibility) {
        match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, visibility);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(path.clone(), tree, visibility);
                }
                return;
            }
            UseTree::Name(leaf) => {
                path.extend((leaf.ident != "self").then(|| leaf.ident.to_string()));
                self.imports.push((path.last().unwrap().clone(), path.clone()));
            }
            UseTree::Rename(leaf) => {
                path.extend((leaf.ident != "self").then(|| leaf.ident.to_string()));
                self.imports.push((leaf.rename.to_string(), path.clone()));
            }
            UseTree::Glob(_) => {
                self.globs.push(path.clone());
                path.push("*".to_owned());
            }
        }
        if matches!(visibility, Visibility::Inherited) {
            self.references.push(path);
        }
    }

    /// `syn` leaves a macro's arguments unparsed, so this looks for `name::name` among the tokens.
    fn add_paths_in_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.add_path(std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.add_paths_in_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.add_path(path);
    }

    /// A lone name is local, or was imported by a `use` that counts already.
    fn add_path(&mut self, path: Segments) {
        if path.len() > 1 {
            self.references.push(path);
        }
    }
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Segments::new(), &item.tree, &item.vis);
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(function) if is_test_only(&function.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_paths_in_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

fn defined_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}
