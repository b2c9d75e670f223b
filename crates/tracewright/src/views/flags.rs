//! The flags that say how a view's table is laid out.

use super::request::Order;
use super::sheet::Sheet;
use crate::failure::{Failure, USAGE};

/// `--sort`, `--reverse` and `--full-names`.
#[derive(clap::Args)]
pub struct TableFlags {
    /// Sort by this column, named by its title or its JSON key: amounts from the largest down, and all else up
    #[arg(long, value_name = "COLUMN")]
    sort: Option<String>,
    /// Sort the other way
    #[arg(long, requires = "sort")]
    reverse: bool,
    /// Show whole names and every column, however wide that is
    #[arg(long)]
    full_names: bool,
}

impl TableFlags {
    /// How many rows a view has to make, if `shown` of them will be shown.
    pub fn rows_needed(&self, shown: usize) -> usize {
        if self.sort.is_some() { usize::MAX } else { shown }
    }

    /// Gives these settings to a sheet that will be written as text, or as JSON. It fails if the
    /// sheet has no such column.
    pub fn apply<'a>(&self, sheet: Sheet<'a>, is_json: bool) -> Result<Sheet<'a>, Failure> {
        let order =
            self.sort.as_deref().map(|name| self.order(&sheet, name, is_json)).transpose()?;
        Ok(Sheet { order, has_full_names: self.full_names, ..sheet })
    }

    fn order(&self, sheet: &Sheet, name: &str, is_json: bool) -> Result<Order, Failure> {
        let column = Order::column_named(&sheet.columns, name, is_json).ok_or_else(|| {
            let advice = match Order::choices(&sheet.columns).join(", ") {
                choices if choices.is_empty() => "it has no table to sort".into(),
                choices => format!("its columns are {choices}"),
            };
            Failure::new(format!("this view has no column `{name}`")).advise(advice)
        });
        let column = column.map_err(|failure| failure.with_status(USAGE))?;
        Ok(Order { column, is_reversed: self.reverse })
    }
}
