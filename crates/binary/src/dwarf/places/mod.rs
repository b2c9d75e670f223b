//! Where lines, inlined copies and the ends of prologues are.
