//! The guest sends `Message`s, and the host sends `Reply`s.

use crate::wire::wire_fields;
use crate::{Changes, Tree, Wire};
use std::ffi::OsString;
use std::io::{Error, Read, Result};
use std::path::PathBuf;

/// A command for the host to run.
pub struct Request {
    /// The process that waits for the reply.
    pub client: u32,
    pub tool: OsString,
    pub args: Vec<OsString>,
    pub stdin: Vec<u8>,
    pub working_dir: PathBuf,
    /// The scratch folder that holds `working_dir`.
    pub folder: PathBuf,
    pub files: Tree,
}
wire_fields!(Request: client, tool, args, stdin, working_dir, folder, files);

#[derive(Default)]
pub struct Reply {
    pub client: u32,
    pub status: u32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub changes: Changes,
}
wire_fields!(Reply: client, status, stdout, stderr, changes);

pub enum Message {
    Booted,
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Run(Request),
    Finished { status: u32, outbox: Tree },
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
