//! Several files or chunks in one input. A mark parts them, since a length would not survive the
//! fuzzer's insertions.

/// `seed.sh` writes the same.
const MARK: &[u8] = b"\xffCUT";

pub fn two_parts(input: &[u8]) -> (&[u8], &[u8]) {
    match input.windows(MARK.len()).position(|window| window == MARK) {
        Some(end) => (&input[..end], &input[end + MARK.len()..]),
        None => (input, &[]),
    }
}

pub fn parts(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (first, others) = (!rest.is_empty()).then(|| two_parts(rest))?;
        rest = others;
        Some(first)
    })
}
