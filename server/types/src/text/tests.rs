use super::{DateTimeInput::*, Invalid::*, *};

fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn floats_print_as_in_clickhouse() {
    let both = "0 -0 1 -1.5 0.1 0.00001 0.000001 0.0000015 1e-7 -1.5e-7 16777216 12345679000 2147483600 \
                10000000000000000 100000000000000000000 1e21 1.5e21 3.4e38 nan inf -inf";
    for text in both.split(' ') {
        assert_eq!(written(|out| write_float(out, parse_float::<f32>(text.as_bytes()).unwrap())), text);
    }
    for text in both.split(' ').chain(["5e-324", "123456789012345680000", "1152921504606847000", "1234567890123.5"]) {
        assert_eq!(written(|out| write_float(out, parse_float::<f64>(text.as_bytes()).unwrap())), text);
    }
}

#[test]
fn numbers_are_exact_or_refused() {
    assert_eq!(parse_integer(b"+007"), Ok(7u8));
    assert_eq!(parse_integer(b"18446744073709551615"), Ok(u64::MAX));
    assert_eq!(parse_integer(b"-9223372036854775808"), Ok(i64::MIN));
    for text in ["300", "-1", "18446744073709551616", &"9".repeat(99)] {
        assert_eq!(parse_integer::<u8>(text.as_bytes()), Err(OutOfRange), "{text}");
    }
    for text in ["", "-", "1.5", "1e2", "0x10", "1 ", "--1"] {
        assert_eq!(parse_integer::<i64>(text.as_bytes()), Err(Syntax), "{text}");
    }
    assert_eq!(parse_finite_float::<f32>(b"1e39"), Err(OutOfRange));
    assert_eq!(parse_finite_float(b"+Infinity"), Ok(f32::INFINITY));
    assert_eq!(parse_finite_float(b"+.5"), Ok(0.5));
    assert_eq!(parse_finite_float::<f64>(b"."), Err(Syntax));
}

fn read_time(text: &str, input: DateTimeInput) -> Result<String, Invalid> {
    let seconds = parse_date_time(text.as_bytes(), TimeZone::UTC, input)?;
    Ok(written(|out| write_date_time(out, seconds, TimeZone::UTC)))
}

#[test]
fn a_time_is_read_in_its_many_spellings() {
    for text in [
        "2020-01-02 15:04:05",
        "2020-01-02T15:04:05Z",
        "2020-01-02T15:04:05.678Z",
        "2020-01-02T16:34:05+01:30",
        "2020-01-02 10:04:05-05",
        "2020-01-02 15:04:05 +0000 UTC",
        "2020/1/2 3:04:05 pm",
        "20200102T150405Z",
        "20200102150405",
        "1577977445",
        "1577977445678",
        "Thu, 02 Jan 2020 15:04:05 GMT",
        "January 2nd, 2020 3:04:05 PM",
        "2-Jan-20 15:04:05",
        "02.01.2020 15:04:05",
    ] {
        assert_eq!(read_time(text, Unambiguous).as_deref(), Ok("2020-01-02 15:04:05"), "{text}");
    }
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    assert_eq!(read_time("01/02/2020", Unambiguous), Err(AmbiguousDate));
    assert_eq!(read_time("13/02/20", Unambiguous), Err(AmbiguousDate));
    assert_eq!(read_time("02/13/2020", BestEffort), Err(AmbiguousDate));
    assert_eq!(read_time("02/13/2020", Unambiguous).unwrap(), "2020-02-13 00:00:00");
    assert_eq!(read_time("01/02/2020", BestEffort).unwrap(), "2020-02-01 00:00:00");
    assert_eq!(read_time("01/02/2020", BestEffortUs).unwrap(), "2020-01-02 00:00:00");
}

#[test]
fn impossible_dates_and_times_are_refused() {
    for (text, invalid) in [
        ("2021-02-31", NoSuchDate),
        ("2021-13-01", NoSuchDate),
        ("1950-01-01", OutOfRange),
        ("2149-06-07", OutOfRange),
        ("2020-01-02 03:04:05", TimeOfDay),
        ("2020-01", Syntax),
        ("200102", Syntax),
        ("2020-01-023", Syntax),
        ("43831", Syntax),
        ("", Syntax),
    ] {
        assert_eq!(parse_date(text.as_bytes(), Unambiguous), Err(invalid), "{text}");
    }
    assert_eq!(parse_date(b"2149-06-06 00:00:00", Unambiguous), Ok(u16::MAX));
    assert_eq!(read_time("2020-01-02 25:00:00", Unambiguous), Err(NoSuchDate));
    assert_eq!(read_time("2106-02-07 06:28:16", Unambiguous), Err(OutOfRange));
    assert_eq!(read_time("2020-01-02 03:04:05 EST", Unambiguous), Err(Syntax));
    assert_eq!(read_time("2020-01-02T03:04:05Z", Basic), Err(Syntax));
    let london = TimeZone::parse("Europe/London").unwrap();
    assert_eq!(parse_date_time(b"2023-03-26 01:30:00", london, Unambiguous), Err(SkippedTime));
}

#[test]
fn escapes_are_undone_as_in_clickhouse() {
    assert_eq!(written(|out| unescape(out, br"\x41\t\d\%\N\\''\'", Some(b'\'')).unwrap()), "A\t\\d\\%\\''");
    assert_eq!(written(|out| unescape_json(out, br"\u00e9\ud83d\ude00\/\n\u0041\u0042").unwrap()), "é😀/\nAB");
    assert!(unescape(&mut Vec::new(), br"\xZ", None).is_err());
    assert!(unescape_json(&mut Vec::new(), br"\q").is_err());
}
