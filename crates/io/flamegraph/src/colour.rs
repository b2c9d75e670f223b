//! A frame's colour: the module picks the hue and the name the shade, alike in every graph.

use crate::Node;
use std::fmt;

const KERNEL_MODULE: &str = "[kernel]";
const KERNEL_HUE: u64 = 212;
const GROWN_HUE: u64 = 4;
/// Rose, through orange, to green: blue is the kernel's, and violet marks search matches.
const MODULE_HUES: [u64; 9] = [345, 8, 22, 34, 46, 62, 88, 125, 160];

#[derive(Debug, PartialEq, Eq)]
pub struct Colour {
    hue: u64,
    saturation: u64,
    lightness: u64,
}

impl Colour {
    pub fn of(node: &Node) -> Self {
        if let Some(before) = node.baseline {
            let change =
                node.weight.abs_diff(before) as f64 / node.weight.max(before).max(1) as f64;
            let hue = if node.weight > before { GROWN_HUE } else { KERNEL_HUE };
            return Self {
                hue,
                saturation: (90.0 * change.sqrt()) as u64,
                lightness: 86 - (20.0 * change) as u64,
            };
        }
        let (hue, saturation) = match node.module.as_deref() {
            None => (KERNEL_HUE, 10),
            Some(KERNEL_MODULE) => (KERNEL_HUE, 88),
            Some(module) => {
                let hue = MODULE_HUES[(stable_hash(module) % MODULE_HUES.len() as u64) as usize];
                // Greens glare at the saturation that suits oranges.
                (hue, if (60..180).contains(&hue) { 48 } else { 86 })
            }
        };
        Self { hue, saturation, lightness: 67 + stable_hash(&node.name) % 13 }
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hsl({},{}%,{}%)", self.hue, self.saturation, self.lightness)
    }
}

/// FNV-1a, since the standard hasher may change between Rust releases.
fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn colour(name: &str, module: &str, depth: u32) -> Colour {
        Colour::of(&Node {
            name: name.into(),
            module: Some(module.into()),
            depth,
            weight: 1,
            baseline: None,
        })
    }

    #[test]
    fn a_function_has_one_colour_and_a_module_one_hue() {
        assert_eq!(colour("read", "libc.so.6", 1), colour("read", "libc.so.6", 9));
        assert_eq!(colour("read", "libc.so.6", 1).hue, colour("write", "libc.so.6", 1).hue);
    }

    #[test]
    fn no_module_looks_like_the_kernel() {
        let kernel = colour("read", "[kernel]", 1).hue;
        for n in 0..100 {
            assert!(colour("read", &format!("lib{n}.so"), 1).hue.abs_diff(kernel) > 40);
        }
    }
}
