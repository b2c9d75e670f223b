//! Translates fetch programs to BPF.
//!
//! A program starts with a prologue that decides whether to report the hit. Then [`translate`] has
//! it fill one record in the ring buffer, with code from [`reads`] for each read of memory.

pub mod assembler;
pub mod helper;
pub mod prologue;
pub mod reads;
pub mod stack;
pub mod translate;
pub mod walk;
