//! Constants taken from the statement's [`Context`].

use rafthouse_types::{Code, DataType, Error, Result, TimeZone};

use super::{Entry, Family, conversion::SCALE, date_making::time_64};
use crate::{
    Context, Typed,
    call::Call,
    decimal::scale_of,
    moment::{Instant, local_day, to_date},
    parameter::{STRING, ZONE},
};

const NO_ELEMENTS_IN_CONFIG: Code = Code::new(139, "NO_ELEMENTS_IN_CONFIG", 500);

/// That of the ClickHouse release whose answers we give.
const REVISION: u32 = 54_517;

pub fn register(family: &mut Family) {
    family
        .add("now", &[ZONE], "The DateTime at which the statement began", |call| {
            Typed::constant(call.context.now, DataType::DateTime(call.named_zone(0, 0)?))
        })
        .any_case()
        .sql_aliases(&["current_timestamp"])
        .not_deterministic();
    let summary = "The same as a DateTime64, of scale 3 unless one is given";
    family.add("now64", &[SCALE.optional(), ZONE], summary, now_64).any_case().not_deterministic();
    family
        .add("UTCTimestamp", &[], "`now('UTC')`", |call| {
            Typed::constant(call.context.now, DataType::DateTime(Some(TimeZone::UTC)))
        })
        .any_case()
        .sql_aliases(&["UTC_timestamp"])
        .not_deterministic();
    family
        .add("today", &[], "The Date on which the statement began", |call| days_ago(call.context, 0))
        .any_case()
        .sql_aliases(&["current_date", "curdate"])
        .not_deterministic();
    family.add("yesterday", &[], "`today() - 1`", |call| days_ago(call.context, 1)).not_deterministic();
    let summary = "The version of ClickHouse that rafthouse is compatible with";
    text(family, "version", summary, |context| &context.version).any_case();
    text(family, "timezone", "The cluster's time zone", |context| context.time_zone.name()).any_case();
    text(family, "serverTimezone", "The cluster's time zone", |context| context.time_zone.name())
        .aliases(&["serverTimeZone"]);
    text(family, "currentUser", "The statement's user", |context| &context.user).sql_aliases(&["user", "current_user"]);
    text(family, "queryID", "The statement's id", |context| &context.query_id)
        .sql_aliases(&["query_id", "initial_query_id"])
        .aliases(&["initialQueryID"]);
    text(family, "displayName", "This node's name", |context| &context.host_name);
    let summary = "The revision of ClickHouse that rafthouse is compatible with";
    family
        .add("revision", &[], summary, |_| Typed::constant(REVISION, DataType::UInt32))
        .any_case()
        .not_deterministic();
    let summary = "The seconds since this node started";
    family
        .add("uptime", &[], summary, |call| Typed::constant(call.context.uptime_seconds, DataType::UInt32))
        .not_deterministic();
    text(family, "currentDatabase", "The statement's database", |context| &context.database).sql_aliases(&[
        "DATABASE",
        "SCHEMA",
        "current_database",
    ]);
    text(
        family,
        "hostName",
        "The name of this node, or of the one that gave the row of a Distributed table",
        |context| &context.host_name,
    )
    .aliases(&["hostname"]);
    let summary = "The value of a macro on this node, or on the row's [shard](shards.md#queries)";
    family.add("getMacro", &[STRING.named("name").constant()], summary, get_macro).not_deterministic();
}

fn text<'a>(family: &'a mut Family, name: &str, summary: &str, read: fn(&Context) -> &str) -> Entry<'a> {
    family.add(name, &[], summary, move |call| Ok(Typed::literal(read(call.context)))).not_deterministic()
}

fn now_64(call: Call) -> Result<Typed> {
    let result = time_64(&call, 0)?;
    let now = Instant { seconds: call.context.now.into(), nanosecond: call.context.nanosecond };
    Typed::constant(now.to_ticks(scale_of(&result)), result)
}

fn days_ago(context: &Context, days: i32) -> Result<Typed> {
    Typed::constant(to_date((local_day(context.time_zone, context.now.into()) - days).into()), DataType::Date)
}

fn get_macro(call: Call) -> Result<Typed> {
    let name = call.text(0);
    let value = call.context.macros.get(&name).map(|value| Typed::literal(value.as_str()));
    value.ok_or_else(|| Error::new(NO_ELEMENTS_IN_CONFIG, format!("There is no macro '{name}'")))
}
