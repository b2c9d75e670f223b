//! Clocks and dates.

use super::{Builtin, infallible, text};
use crate::parse::Type::Integer;
use crate::run::Machine;

pub const FUNCTIONS: &[Builtin] = &[
    time_of_day::<1>("gettimeofday_ns"),
    time_of_day::<1000>("gettimeofday_us"),
    time_of_day::<1_000_000>("gettimeofday_ms"),
    time_of_day::<1_000_000_000>("gettimeofday_s"),
    since_start::<1>("local_clock_ns"),
    since_start::<1000>("local_clock_us"),
    since_start::<1_000_000>("local_clock_ms"),
    since_start::<1_000_000_000>("local_clock_s"),
    text("ctime", &[Integer], |m, a| {
        let now = || (unix_time(m) / 1_000_000_000) as i64;
        Ok(date(a.first().map_or_else(now, |seconds| seconds.integer())).into())
    })
    .last_optional(),
];

fn unix_time(machine: &Machine) -> u64 {
    machine.context.unix_start.wrapping_add(machine.time)
}

const fn time_of_day<const UNIT: u64>(name: &'static str) -> Builtin {
    infallible(name, |m| (unix_time(m) / UNIT) as i64)
}

const fn since_start<const UNIT: u64>(name: &'static str) -> Builtin {
    infallible(name, |m| (m.time / UNIT) as i64)
}

/// Formats seconds since 1970 in UTC, as in `Thu Jan  1 00:00:00 1970`.
fn date(seconds: i64) -> String {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let days = seconds.div_euclid(86_400);
    let clock = seconds.rem_euclid(86_400);
    let weekday = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"][days.rem_euclid(7) as usize];
    let mut year = 1970 + 400 * days.div_euclid(DAYS_IN_400_YEARS);
    let mut day = days.rem_euclid(DAYS_IN_400_YEARS);
    let leap = |year: i64| i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    while day >= 365 + leap(year) {
        day -= 365 + leap(year);
        year += 1;
    }
    let lengths = [31, 28 + leap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let mut month = 0;
    while day >= lengths[month] {
        day -= lengths[month];
        month += 1;
    }
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * month..][..3];
    let hour = clock / 3600;
    let minute = clock / 60 % 60;
    let second = clock % 60;
    format!("{weekday} {month} {:2} {hour:02}:{minute:02}:{second:02} {year}", day + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_cross_the_epoch_and_leap_days() {
        assert_eq!(date(0), "Thu Jan  1 00:00:00 1970");
        assert_eq!(date(-1), "Wed Dec 31 23:59:59 1969");
        assert_eq!(date(951_782_400), "Tue Feb 29 00:00:00 2000");
    }
}
