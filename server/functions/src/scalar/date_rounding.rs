//! Rounding a date or time down to the start of a period. A start outside the result type's range becomes its end.

use rafthouse_types::{
    DataType, IntervalUnit as Unit, Result, TimeZone, Value, bail,
    calendar::{CivilDate, SECONDS_PER_DAY, day_of_week, days_in_month},
};

use super::{
    Entry, Family,
    arithmetic::narrowed,
    date_arithmetic::{UNIT, add_months, on_day, unit_named},
    date_parts::{ISO_MODE, MODE, always, first_week, iso_week, map_days, mode, new_year},
};
use crate::{
    Typed,
    call::Call,
    decimal::scale_of,
    moment::{
        Clock, Step, has_whole_hours, in_zone, local_day, local_second, midnight, per_second, to_date, to_date_32,
        to_time,
    },
    parameter::{DATE, INTERVAL, Parameter, TIME, TIME_64, ZONE, is_day, is_day_or_time, is_time},
};

/// Periods of several weeks count from 1970-01-05.
const FIRST_MONDAY: i64 = 4;
/// Periods of several months count from January of this year.
const FIRST_YEAR: i64 = 1900;

pub fn register(family: &mut Family) {
    start_of(family, "toStartOfYear", "The Date of January 1", Unit::Year, 1);
    start_of(family, "toStartOfQuarter", "The Date of the quarter's first day", Unit::Quarter, 1);
    start_of(family, "toStartOfMonth", "The Date of the month's first day", Unit::Month, 1);
    start_of(family, "toMonday", "The Date of the last Monday, or the day itself", Unit::Week, 1);
    let summary = "The Date of the last Sunday, or Monday if the mode is odd";
    other_day(family, "toStartOfWeek", &[DATE, MODE, ZONE], summary, start_of_week);
    let summary = "The Date of the next Saturday, or Sunday if the mode is odd";
    other_day(family, "toLastDayOfWeek", &[DATE, MODE, ZONE], summary, |day, mode| start_of_week(day, mode) + 6);
    other_day(family, "toLastDayOfMonth", &[DATE, ZONE], "The Date of the month's last day", |day, _| {
        let date = CivilDate::from_days(day);
        day + (days_in_month(date.year, date.month) - date.day) as i32
    })
    .sql_aliases(&["LAST_DAY"]);
    let summary = "The Date of the Monday of ISO 8601's week 1";
    other_day(family, "toStartOfISOYear", &[DATE, ZONE], summary, |day, _| {
        first_week(iso_week(day.min(u16::MAX.into())).0, ISO_MODE)
    });
    start_of(family, "toStartOfDay", "The DateTime of midnight", Unit::Day, 1);
    start_of(family, "toStartOfHour", "Rounds down to an hour", Unit::Hour, 1);
    start_of(family, "timeSlot", "Rounds down to half an hour", Unit::Minute, 30);
    start_of(family, "toStartOfFifteenMinutes", "Rounds down to 15 minutes", Unit::Minute, 15);
    start_of(family, "toStartOfTenMinutes", "Rounds down to 10 minutes", Unit::Minute, 10);
    start_of(family, "toStartOfFiveMinutes", "Rounds down to 5 minutes", Unit::Minute, 5)
        .aliases(&["toStartOfFiveMinute"]);
    start_of(family, "toStartOfMinute", "Rounds down to a minute", Unit::Minute, 1);
    for unit in [Unit::Second, Unit::Millisecond, Unit::Microsecond, Unit::Nanosecond] {
        let summary = format!("Rounds a DateTime64 down to a {}", format!("{unit:?}").to_lowercase());
        let resolve = move |call: Call| keeping_type(call, unit, 1, 1);
        family.add(&format!("toStartOf{unit:?}"), &[TIME_64, ZONE], &summary, resolve).monotonic(always);
    }

    let origin =
        Parameter::new("origin or zone", "a date, a time or a zone", |t| is_day_or_time(t) || *t == DataType::String);
    let summary =
        "Rounds down to a multiple of the interval, counted from the origin if there is one, and keeps the type";
    family
        .add(
            "toStartOfInterval",
            &[DATE, INTERVAL.constant(), origin.constant().optional(), ZONE],
            summary,
            start_of_interval,
        )
        .sql_aliases(&["time_bucket", "date_bin"]);
    let summary = "Rounds down to a `'nanosecond'`, ..., `'year'`; a date from `'week'` up, and else a time";
    family.add("dateTrunc", &[UNIT, DATE, ZONE], summary, trunc).sql_aliases(&["DATE_TRUNC"]);
    family.add("toTimeWithFixedDate", &[TIME, ZONE], "The same time of day on 1970-01-02", |call| {
        let (clock, result) = (Clock::of(&call, 0, 1)?, DataType::DateTime(call.named_zone(0, 1)?));
        call.returns(result, move |input| {
            Ok(input.map(|raw| to_time(clock.zone.to_unix(SECONDS_PER_DAY + i64::from(clock.second_of_day(raw))))))
        })
    });
}

/// Adds a function that gives a Date from a week up, and else a DateTime.
fn start_of<'a>(family: &'a mut Family, name: &str, summary: &str, unit: Unit, count: i64) -> Entry<'a> {
    let resolve = move |call: Call| {
        let zone = call.named_zone(0, 1)?;
        if unit <= Unit::Day {
            return round_down(call, unit, count, zone, DataType::DateTime(zone));
        }
        call.refuse_zone_of_date(0, 1)?;
        round_down(call, unit, count, zone, DataType::Date)
    };
    family.add(name, &[if unit < Unit::Day { TIME } else { DATE }, ZONE], summary, resolve).monotonic(always)
}

/// Adds a function that gives a Date for a day and a mode.
fn other_day<'a>(
    family: &'a mut Family,
    name: &str,
    parameters: &[Parameter],
    summary: &str,
    map: fn(i32, u64) -> i32,
) -> Entry<'a> {
    let zone = parameters.len() - 1;
    let resolve = move |call: Call| {
        call.refuse_zone_of_date(0, zone)?;
        let (zone, mode) = (call.zone(0, zone)?, mode(&call));
        map_days(call, zone, DataType::Date, move |day| to_date(map(day, mode).into()))
    };
    family.add(name, parameters, summary, resolve).monotonic(always)
}

fn start_of_week(day: i32, mode: u64) -> i32 {
    day - ((day_of_week(day) - mode as u32 % 2) % 7) as i32
}

fn start_of_interval(mut call: Call) -> Result<Typed> {
    let (&DataType::Interval(unit), Some(count @ 1..)) = (call.type_of(1), call.constant(1).and_then(Value::as_i64))
    else {
        bail!(ARGUMENT_OUT_OF_BOUND, "The interval of function toStartOfInterval must be positive");
    };
    // Any longer period starts before 1970 too, and its length could overflow.
    let count = if unit < Unit::Second { count } else { count.min(1 << 32) };
    match call.args.get(2).map(|arg| arg.data_type.non_nullable()) {
        Some(DataType::String) if call.args.len() > 3 => Err(call.illegal_types()),
        Some(DataType::String) | None => keeping_type(call, unit, count, 2),
        Some(origin) if std::mem::discriminant(origin) != std::mem::discriminant(call.type_of(0)) => {
            Err(call.illegal_types())
        }
        Some(_) => {
            let result = own_type(&call, unit, 3)?;
            call.cast_argument(0, result.clone())?;
            call.cast_argument(2, result.clone())?;
            from_origin(call, unit, count, result)
        }
    }
}

/// The first argument's type in the zone at an index, with a scale fine enough for the unit.
fn own_type(call: &Call, unit: Unit, zone: usize) -> Result<DataType> {
    let zone = call.named_zone(0, zone)?;
    match (call.type_of(0), Step::from(unit)) {
        (&DataType::DateTime64 { scale, .. }, Step::Ticks(needed)) => {
            Ok(DataType::DateTime64 { scale: scale.max(needed), zone })
        }
        (time, Step::Seconds(_) | Step::Days(_) | Step::Months(_)) if is_time(time) => Ok(in_zone(time, zone)),
        (day, Step::Days(_) | Step::Months(_)) => Ok(day.clone()),
        (other, _) => bail!(ILLEGAL_TYPE_OF_ARGUMENT, "Function {} cannot round a {other} to a {unit:?}", call.name),
    }
}

fn keeping_type(call: Call, unit: Unit, count: i64, zone: usize) -> Result<Typed> {
    let (result, zone) = (own_type(&call, unit, zone)?, call.named_zone(0, zone)?);
    round_down(call, unit, count, zone, result)
}

fn trunc(mut call: Call) -> Result<Typed> {
    let unit = unit_named(&call, 0)?;
    call.args.swap(0, 1);
    own_type(&call, unit, 2)?;
    if unit > Unit::Day {
        call.refuse_zone_of_date(0, 2)?;
    }
    let zone = call.named_zone(0, 2)?;
    let result = match (matches!(call.type_of(0), DataType::Date32 | DataType::DateTime64 { .. }), Step::from(unit)) {
        (_, Step::Ticks(scale)) => DataType::DateTime64 { scale, zone },
        (true, _) if unit > Unit::Day => DataType::Date32,
        (true, _) => DataType::DateTime64 { scale: 0, zone },
        (false, _) if unit > Unit::Day => DataType::Date,
        (false, _) => DataType::DateTime(zone),
    };
    round_down(call, unit, 1, zone, result)
}

/// Rounds the first argument down to a multiple of `count` units.
fn round_down(mut call: Call, unit: Unit, count: i64, zone: Option<TimeZone>, result: DataType) -> Result<Typed> {
    let zone = zone.unwrap_or(call.context.time_zone);
    let ticks = per_second(scale_of(&result));
    match (Step::from(unit), &result) {
        (Step::Ticks(scale), _) => {
            let finest = scale.max(scale_of(call.type_of(0)));
            call.cast_argument(0, DataType::DateTime64 { scale: finest, zone: Some(zone) })?;
            let (step, excess) = (count.saturating_mul(per_second(finest - scale)), per_second(finest) / ticks);
            call.returns(result, move |input| {
                Ok(input.map(|raw: i64| raw.saturating_sub(raw.rem_euclid(step)) / excess))
            })
        }
        // In these zones ClickHouse counts such periods from midnight, and not from 1970.
        (Step::Seconds(1), _) if count % 60 != 0 && !has_whole_hours(zone) => {
            map_seconds(call, zone, result, move |time| {
                time - (time - zone.start_of_day(local_day(zone, time))).rem_euclid(count)
            })
        }
        (Step::Seconds(3600), _) if count == 1 => {
            map_seconds(call, zone, result, move |time| time - i64::from(local_second(zone, time) % 3600))
        }
        (Step::Seconds(3600), _) => map_seconds(call, zone, result, move |time| start_of_hours(zone, time, count)),
        (Step::Seconds(seconds), _) => match (call.type_of(0), u32::try_from(seconds * count)) {
            (DataType::DateTime(_), Ok(step)) => {
                call.returns(result, move |input| Ok(input.map(|time: u32| time - time % step)))
            }
            _ => map_seconds(call, zone, result, move |time| time - time.rem_euclid(seconds * count)),
        },
        (_, DataType::Date) => map_days(call, zone, result, move |day| to_date(first_day(day, unit, count))),
        (_, DataType::Date32) => map_days(call, zone, result, move |day| to_date_32(first_day(day, unit, count))),
        (_, DataType::DateTime64 { .. }) => map_days(call, zone, result, move |day| {
            zone.start_of_day(to_date_32(first_day(day, unit, count))).saturating_mul(ticks)
        }),
        _ if unit == Unit::Day && count == 1 && call.type_of(0).is_date_or_date_time() => {
            // West of Greenwich the first hours are in 1969, and only `toStartOfInterval` does not give the next day.
            let first = if call.name == "toStartOfInterval" { i32::MIN } else { 0 };
            map_days(call, zone, result, move |day| to_time(midnight(zone, day.max(first))))
        }
        _ => map_days(call, zone, result, move |day| {
            to_time(zone.start_of_day(first_day(day, unit, count).max(-2) as i32))
        }),
    }
}

/// Ends a call with a function from Unix seconds to Unix seconds.
fn map_seconds(
    call: Call,
    zone: TimeZone,
    result: DataType,
    map: impl Fn(i64) -> i64 + Send + Sync + 'static,
) -> Result<Typed> {
    let (clock, ticks) = (Clock::new(call.type_of(0), zone), per_second(scale_of(&result)));
    match result {
        DataType::DateTime(_) => {
            call.returns(result, move |input| Ok(input.map(|raw| to_time(map(clock.seconds(raw))))))
        }
        _ => call.returns(result, move |input| Ok(input.map(|raw| map(clock.seconds(raw)).saturating_mul(ticks)))),
    }
}

/// Periods that count from the third argument, which has the first one's type. Those up to weeks have a fixed length.
fn from_origin(call: Call, unit: Unit, count: i64, result: DataType) -> Result<Typed> {
    let clock = Clock::of(&call, 0, 3)?;
    let ticks_of =
        |seconds: i64| if is_day(&result) { seconds / SECONDS_PER_DAY } else { seconds * per_second(clock.scale) };
    let length = count.saturating_mul(match Step::from(unit) {
        Step::Ticks(scale) => per_second(clock.scale - scale),
        Step::Seconds(seconds) => ticks_of(seconds),
        Step::Days(days) => ticks_of(days * SECONDS_PER_DAY),
        Step::Months(months) => months,
    });
    // Periods of hours start anew every 24.
    let cycle = if unit == Unit::Hour { ticks_of(SECONDS_PER_DAY) as u64 } else { u64::MAX };
    let month_of = move |raw| CivilDate::from_days(clock.day(raw));
    narrowed(call.may_fail(true), result, move |input| {
        let (times, origins) = (input.arg(0).numbers::<i64>(), input.arg(2).numbers::<i64>());
        input.try_map_rows(|row| match (times.at(row), origins.at(row)) {
            (time, origin) if time < origin => bail!(BAD_ARGUMENTS, "The origin must not be after the time to round"),
            (time, origin) if unit < Unit::Month => {
                Ok(time.wrapping_sub((time.abs_diff(origin) % cycle % length as u64) as i64))
            }
            (time, origin) => {
                let (last, first) = (month_of(time), month_of(origin));
                let months = i64::from(last.year - first.year) * 12 + i64::from(last.month) - i64::from(first.month);
                let start =
                    |months: i64| on_day(clock, origin, add_months(clock.day(origin), months - months % length));
                Ok(if start(months) > time { start(months - 1) } else { start(months) })
            }
        })
    })
}

/// Periods of several hours count from each midnight, on the local clock.
fn start_of_hours(zone: TimeZone, time: i64, hours: i64) -> i64 {
    let local = zone.to_local(time);
    let into_period = local.rem_euclid(SECONDS_PER_DAY) % (hours * 3600);
    if zone.offset_at(time - into_period) == zone.offset_at(time) {
        return time - into_period;
    }
    // If the clocks skipped the period's start, it began when they did.
    let start = zone.to_unix(local - into_period);
    start + (local - into_period - zone.to_local(start))
}

/// The first day of the period of `count` units, each a day or longer, that holds a day.
#[inline]
fn first_day(day: i32, unit: Unit, count: i64) -> i64 {
    // Most periods are of one unit, and a division costs more than all the rest.
    let floor = |number: i64, step: i64| if step == 1 { number } else { number - number.rem_euclid(step) };
    let months = match unit {
        Unit::Week => return floor(i64::from(day) - FIRST_MONDAY, 7 * count) + FIRST_MONDAY,
        Unit::Month => count,
        Unit::Quarter => 3 * count,
        Unit::Year => {
            // The period that holds 1900 starts there.
            let year = i64::from(CivilDate::from_days(day).year);
            return new_year(floor(year, count).max(year.min(FIRST_YEAR)) as i32).into();
        }
        _ => return floor(day.into(), count),
    };
    let date = CivilDate::from_days(day);
    let month = floor((i64::from(date.year) - FIRST_YEAR) * 12 + i64::from(date.month) - 1, months);
    let year = (FIRST_YEAR + month.div_euclid(12)).max(0) as i32;
    CivilDate { year, month: month.rem_euclid(12) as u32 + 1, day: 1 }.to_days().into()
}
