//! Programs built with LTTng-UST, recorded as they are.

mod control;
mod differential;
mod exports;
mod fields;
mod layouts;
mod loading;
mod other_tracers;
mod programs;
mod reading;
mod text;
