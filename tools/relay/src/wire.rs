//! Values as bytes, the same on every architecture.

use std::ffi::OsString;
use std::io::{Read, Result, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// A value that can be sent between the guest and the host.
pub trait Wire: Sized {
    /// Appends the value's encoding to `bytes`.
    fn put(&self, bytes: &mut Vec<u8>);
    /// Reads and decodes one value.
    fn take(from: &mut impl Read) -> Result<Self>;

    /// Encodes the whole value, and then writes it.
    fn send(&self, mut to: impl Write) -> Result<()> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        to.write_all(&bytes)
    }
}

impl Wire for u32 {
    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.to_le_bytes());
    }

    fn take(from: &mut impl Read) -> Result<Self> {
        let mut bytes = [0; 4];
        from.read_exact(&mut bytes)?;
        Ok(Self::from_le_bytes(bytes))
    }
}

fn put_length(length: usize, bytes: &mut Vec<u8>) {
    u32::try_from(length).expect("nothing in a guest reaches 4 GiB").put(bytes);
}

fn put_slice(slice: &[u8], bytes: &mut Vec<u8>) {
    put_length(slice.len(), bytes);
    bytes.extend_from_slice(slice);
}

impl Wire for Vec<u8> {
    fn put(&self, bytes: &mut Vec<u8>) {
        put_slice(self, bytes);
    }

    fn take(from: &mut impl Read) -> Result<Self> {
        let mut bytes = vec![0; u32::take(from)? as usize];
        from.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Wire for OsString {
    fn put(&self, bytes: &mut Vec<u8>) {
        put_slice(self.as_bytes(), bytes);
    }

    fn take(from: &mut impl Read) -> Result<Self> {
        Wire::take(from).map(Self::from_vec)
    }
}

impl Wire for PathBuf {
    fn put(&self, bytes: &mut Vec<u8>) {
        put_slice(self.as_os_str().as_bytes(), bytes);
    }

    fn take(from: &mut impl Read) -> Result<Self> {
        OsString::take(from).map(Self::from)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        put_length(self.len(), bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(from: &mut impl Read) -> Result<Self> {
        (0..u32::take(from)?).map(|_| T::take(from)).collect()
    }
}

/// Implements `Wire` for a structure, field by field.
macro_rules! wire_fields {
    ($name:ident: $($field:ident),+) => {
        impl $crate::Wire for $name {
            fn put(&self, bytes: &mut Vec<u8>) {
                $(self.$field.put(bytes);)+
            }

            fn take(from: &mut impl std::io::Read) -> std::io::Result<Self> {
                Ok(Self { $($field: $crate::Wire::take(from)?),+ })
            }
        }
    };
}
pub(crate) use wire_fields;
