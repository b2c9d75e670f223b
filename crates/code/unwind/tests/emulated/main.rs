//! Single-steps programs of other architectures under QEMU, unwinds at every instruction, and
//! compares with the true stack.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod modules;
mod stub;
mod target;
mod tour;
mod truth;

use target::{AARCH64, ARM, PPC64LE};
use tour::Tour;

#[test]
fn ppc64le() {
    assert_eq!(Tour::take(&PPC64LE, "-O2").guessed, 0);
}

#[test]
fn ppc64le_with_helpers_and_stubs_that_have_no_table() {
    let tour = Tour::take(&PPC64LE, "-Os -Wl,--no-ld-generated-unwind-info");
    tour.assert_visited("_savegpr1_28");
    tour.assert_visited("_restgpr0_31");
    tour.assert_guessed_at_most(1);
}

#[test]
fn aarch64_with_signed_return_addresses() {
    let tour = Tour::take(&AARCH64, "-O2 -mbranch-protection=standard");
    assert!(tour.saw_signature);
    tour.assert_guessed_at_most(1);
}

#[test]
fn thumb_with_debug_frame() {
    Tour::take(&ARM, "-O2 -g -mthumb").assert_guessed_at_most(20);
}

#[test]
fn thumb_with_no_table() {
    // `main` never returns, so only its prologue speaks for its frame.
    let tour = Tour::take(&ARM, "-O2 -mthumb");
    assert!(tour.guessed > 0);
    tour.assert_guessed_at_most(80);
}

#[test]
fn arm_with_exidx() {
    Tour::take(&ARM, "-O2 -marm -funwind-tables").assert_guessed_at_most(20);
}
