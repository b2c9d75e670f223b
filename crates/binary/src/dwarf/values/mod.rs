//! Where variables are, and what they hold.
