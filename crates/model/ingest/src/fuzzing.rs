//! Entry points for the fuzz targets, into readers that are otherwise private.

pub use crate::generated::fuzz as read_generated_names;
pub use crate::python::fuzz as read_python_tables;
