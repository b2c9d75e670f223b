//! The guest sends `Message`s, and the host sends `Reply`s.

use crate::wire::wire_fields;
use crate::{Changes, Tree, Wire};
use std::ffi::OsString;
use std::io::{Error, Read, Result};
use std::path::PathBuf;

/// A command for the host to run.
pub struct Request {
    /// The id of the guest's process that waits for the reply.
    pub client: u32,
    /// The name of the tool, such as `gcc`.
    pub tool: OsString,
    /// The arguments that follow the tool's name.
    pub args: Vec<OsString>,
    /// All of the tool's standard input.
    pub stdin: Vec<u8>,
    /// Where the tool runs. The path is the same in the guest and on the host.
    pub working_dir: PathBuf,
    /// The scratch folder that holds `working_dir`.
    pub folder: PathBuf,
    /// The contents of `folder`, which the host recreates before it runs the tool.
    pub files: Tree,
}
wire_fields!(Request: client, tool, args, stdin, working_dir, folder, files);

/// The outcome of a [`Request`].
#[derive(Default)]
pub struct Reply {
    /// The request's [`client`](Request::client), by which the guest routes the reply.
    pub client: u32,
    /// The tool's exit status, as a shell reports it.
    pub status: u32,
    /// All that the tool wrote to standard output.
    pub stdout: Vec<u8>,
    /// All that the tool wrote to standard error.
    pub stderr: Vec<u8>,
    /// What the tool changed in the request's folder.
    pub changes: Changes,
}
wire_fields!(Reply: client, status, stdout, stderr, changes);

/// What the guest sends to the host.
pub enum Message {
    /// The guest is up, and is about to start its job.
    Booted,
    /// The next part of the job's standard output.
    Stdout(Vec<u8>),
    /// The next part of the job's standard error.
    Stderr(Vec<u8>),
    /// A command for the host to run, and to answer with a [`Reply`].
    Run(Request),
    /// The job has ended. The host reads nothing after this.
    Finished {
        /// The job's exit status, as a shell reports it.
        status: u32,
        /// The files that the job left in `/out`.
        outbox: Tree,
    },
}

impl Wire for Message {
    fn put(&self, bytes: &mut Vec<u8>) {
        fn tagged(tag: u32, value: &impl Wire, bytes: &mut Vec<u8>) {
            tag.put(bytes);
            value.put(bytes);
        }
        match self {
            Self::Booted => 0.put(bytes),
            Self::Stdout(text) => tagged(1, text, bytes),
            Self::Stderr(text) => tagged(2, text, bytes),
            Self::Run(request) => tagged(3, request, bytes),
            Self::Finished { status, outbox } => {
                tagged(4, status, bytes);
                outbox.put(bytes);
            }
        }
    }

    fn take(from: &mut impl Read) -> Result<Self> {
        Ok(match u32::take(from)? {
            0 => Self::Booted,
            1 => Self::Stdout(Wire::take(from)?),
            2 => Self::Stderr(Wire::take(from)?),
            3 => Self::Run(Wire::take(from)?),
            4 => Self::Finished { status: Wire::take(from)?, outbox: Wire::take(from)? },
            tag => return Err(Error::other(format!("no message has the tag {tag}"))),
        })
    }
}
