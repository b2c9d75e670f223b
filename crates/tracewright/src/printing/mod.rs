//! Records, one after another, as text or as JSON lines.

mod calls;
mod fast_append;
mod json;
mod printer;
mod stacks;
mod text;
mod values;

pub use calls::{OPENING, put_value};
pub use json::JsonPrinter;
pub use printer::Printer;
pub use stacks::function_names;
pub use text::TextPrinter;
pub use values::{put_json as put_json_field, put_text as put_field};
