//! CTF exports, as babeltrace2 reads them.

mod export;
mod fields;
mod folder;
mod records;
