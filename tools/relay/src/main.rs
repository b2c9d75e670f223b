//! The guest's side of the relay. As `tracewright-relay PORT COMMAND...` it runs the job. Under any
//! other name it is a proxy for the host's tool of that name.
#![forbid(unsafe_code)]

mod forward;
mod serve;

use std::path::Path;
use std::process::ExitCode;

/// Where the proxies find the process that holds the port.
const SOCKET: &str = "/run/relay";

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let path = args.next().unwrap_or_default();
    let name = Path::new(&path).file_name().unwrap_or_default();
    let args: Vec<_> = args.collect();
    let outcome = match &args[..] {
        [port, program, args @ ..] if name == env!("CARGO_BIN_NAME") => {
            serve::run(port.as_ref(), program, args).map(|()| 0)
        }
        _ => forward::run(name, args),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("{}: cannot relay to the host: {error}", name.display());
        125
    }))
}
