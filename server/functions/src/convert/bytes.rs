//! Conversions to String and FixedString, and those of UUIDs and IPv6 addresses: the types that bytes hold.

use arrow::array::{Array, AsArray};
use rafthouse_types::{
    Code, ColumnBuilder, DataType, Result,
    text::{self, DateTimeInput, TextInput},
    uuid,
};

use super::{Conversion, Job, Mode, Outcome};
use crate::{
    input::set_nulls,
    moment::in_zone,
    number,
    parameter::{is_text, is_time},
};

/// What precedes an IPv4 address that is mapped into IPv6.
const MAPPED_PREFIX: [u8; 12] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff];

/// A FixedString's text.
#[inline]
pub fn without_padding(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

pub fn ipv4_as_ipv6(address: u32) -> [u8; 16] {
    std::net::Ipv4Addr::from_bits(address).to_ipv6_mapped().octets()
}

pub fn to_text(job: Job) -> Result<Conversion> {
    use DataType::*;
    match (&job.from, &job.to) {
        (AggregateFunction(_), String) => Ok(Conversion::IDENTITY),
        (FixedString(_), String) => Ok(infallible(job.rewrite(|bytes, out| {
            out.extend_from_slice(without_padding(bytes));
            Ok(())
        }))),
        (_, String) => Ok(print(job)),
        (String | FixedString(_), &FixedString(length)) => Ok(job.rewrite(move |bytes, out| {
            if bytes.len() > length {
                return Err(Code::TOO_LARGE_STRING_SIZE);
            }
            out.extend_from_slice(bytes);
            out.resize(length, 0);
            Ok(())
        })),
        (Enum(_) | Bool, _) => Ok(print(Job { to: String, ..job.clone() }).then(to_text(Job { from: String, ..job })?)),
        _ => Err(job.refused(Code::NOT_IMPLEMENTED)),
    }
}

fn infallible(conversion: Conversion) -> Conversion {
    Conversion { may_fail: false, ..conversion }
}

fn print(mut job: Job) -> Conversion {
    if is_time(&job.from) {
        job.from = in_zone(&job.from, Some(job.zone));
    }
    infallible(job.by_rows(|rows| {
        crate::memory::admit_text(&rows.job.from, rows.source)?;
        let write = text::plain_writer(&rows.job.from, rows.source, rows.job.zone);
        rows.strings(|row, out| {
            write(out, row);
            Ok(())
        })
    }))
}

/// Reads strings as the input formats do.
pub fn parse_strictly(job: Job) -> Conversion {
    let dates = if job.mode == Mode::Exact { DateTimeInput::Unambiguous } else { DateTimeInput::BestEffort };
    let (input, is_padded) = (TextInput { dates, zone: job.zone }, job.from != DataType::String);
    job.by_rows(move |mut rows| {
        let (strings, target) = (rows.source.as_binary_view(), &rows.job.to);
        let mut builder = ColumnBuilder::new(target);
        for row in 0..strings.len() {
            let text = if is_padded { without_padding(strings.value(row)) } else { strings.value(row) };
            if strings.is_null(row) {
                builder.push_default();
            } else if let Err(cause) = builder.push_text(text, input) {
                if !rows.job.gives_null {
                    return Err(cause.to_error(text, target));
                }
                rows.fail(row, Code::CANNOT_PARSE_TEXT)?;
                builder.truncate(row);
                builder.push_default();
            }
        }
        set_nulls(builder.finish(), rows.nulls())
    })
}

/// To or from UUID and IPv6.
pub fn plan_addresses(job: Job) -> Result<Conversion> {
    use DataType::*;
    let is_padded = job.from != String;
    let parsed = move |parse: fn(&[u8]) -> Outcome<[u8; 16]>| {
        move |bytes: &[u8], out: &mut Vec<u8>| {
            parse(if is_padded { without_padding(bytes) } else { bytes }).map(|held| out.extend(held))
        }
    };
    Ok(match (&job.from, &job.to) {
        (FixedString(16), Ipv6) => Conversion::IDENTITY,
        (FixedString(16), Uuid) => job.rewrite(|bytes, out| {
            let wire = bytes.try_into().or(Err(Code::CANNOT_PARSE_UUID))?;
            out.extend(uuid::from_wire(wire));
            Ok(())
        }),
        (from, Uuid) if is_text(from) => {
            job.rewrite(parsed(|text| text::parse_uuid(text).or(Err(Code::CANNOT_PARSE_UUID))))
        }
        (from, Ipv6) if is_text(from) => {
            job.rewrite(parsed(|text| text::parse_ipv6(text).or(Err(Code::CANNOT_PARSE_IPV6))))
        }
        (Ipv4, Ipv6) => infallible(job.by_rows(|rows| {
            let addresses = number::values::<u32>(rows.source);
            rows.strings(|row, out| {
                out.extend(ipv4_as_ipv6(addresses[row]));
                Ok(())
            })
        })),
        (Ipv6, Ipv4) => job.by_rows(|rows| {
            let addresses = rows.source.as_binary_view();
            rows.numbers(|row| match addresses.value(row).split_last_chunk() {
                Some((prefix, &last)) if prefix == MAPPED_PREFIX => Ok(u32::from_be_bytes(last)),
                _ => Err(Code::CANNOT_CONVERT_TYPE),
            })
        }),
        (_, Bool) => infallible(job.read(|bytes| Ok(u64::from(!bytes.is_empty())))),
        _ => return Err(job.unrelated()),
    })
}

impl Job {
    fn rewrite(self, write: impl Fn(&[u8], &mut Vec<u8>) -> Outcome<()> + Send + Sync + 'static) -> Conversion {
        self.by_rows(move |rows| {
            let strings = rows.source.as_binary_view();
            rows.strings(|row, out| write(strings.value(row), out))
        })
    }
}
