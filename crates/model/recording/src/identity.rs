//! What tells a function from others of its name, and the suffixes that show this.

use crate::wire::{Decoded, Input, Put};
use std::sync::Arc;
use tracewright_pattern::SHARED_CODE;

/// Where the source has a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// The source file's path, if the debug information gives it.
    pub file: Option<Arc<str>>,
    /// The line, counted from 1, if it is known.
    pub line: Option<u32>,
    /// The column, counted from 1, if it is known.
    pub column: Option<u32>,
    /// Another function of its module may have its name.
    pub is_local: bool,
}

/// What is known of a function beside its module and its name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// `None` if it is not known where the function was declared.
    pub declaration: Option<Declaration>,
    /// The other functions that have this very code.
    pub shares_code_with: Option<Arc<str>>,
}

const DECLARED: u8 = 1;
const LOCAL: u8 = 2;

impl Declaration {
    /// The last part of the source file's path.
    pub fn file_name(&self) -> Option<&str> {
        self.file.as_deref()?.rsplit('/').next()
    }

    /// Ways to write it after a name, shortest first.
    pub(crate) fn suffixes(&self) -> impl Iterator<Item = String> {
        let number = |number: Option<u32>| number.map(|it| format!(":{it}")).unwrap_or_default();
        let line = number(self.line);
        let column = number(self.column);
        let files = self.file_name().into_iter().chain(self.file.as_deref());
        files.flat_map(move |file| [format!("@{file}{line}"), format!("@{file}{line}{column}")])
    }
}

impl Identity {
    pub(crate) fn shared_code_suffix(&self) -> String {
        let others = self.shares_code_with.as_ref();
        others.map(|others| format!("{SHARED_CODE}{others})")).unwrap_or_default()
    }

    /// `number` interns a string, and returns its id.
    pub(crate) fn encode(&self, out: &mut Vec<u8>, mut number: impl FnMut(&str) -> u32) {
        out.put_optional(self.shares_code_with.as_deref().map(&mut number));
        let Some(Declaration { file, line, column, is_local }) = &self.declaration else {
            return out.push(0);
        };
        out.push(if *is_local { DECLARED | LOCAL } else { DECLARED });
        [file.as_deref().map(number), *line, *column]
            .into_iter()
            .for_each(|it| out.put_optional(it));
    }

    pub(crate) fn decode(input: &mut Input, strings: &[Arc<str>]) -> Decoded<Self> {
        let text = |input: &mut Input| {
            let number = input.index(strings.len() + 1)?.checked_sub(1);
            Ok(number.map(|number| strings[number as usize].clone()))
        };
        let shares_code_with = text(input)?;
        let flags = input.byte()?;
        if flags & DECLARED == 0 {
            return Ok(Self { declaration: None, shares_code_with });
        }
        let file = text(input)?;
        let line = input.optional()?;
        let column = input.optional()?;
        let declaration = Some(Declaration { file, line, column, is_local: flags & LOCAL != 0 });
        Ok(Self { declaration, shares_code_with })
    }
}
