//! Mathematical functions. They compute in Float64, and give `nan` or `inf` where there is no answer.

use std::f64::consts;

use rafthouse_types::DataType;

use super::{Entry, Family};
use crate::{Typed, call::Call, parameter::NUMBER};

pub fn register(family: &mut Family) {
    unary(family, "sqrt", "The square root", f64::sqrt).any_case();
    unary(family, "cbrt", "The cube root", f64::cbrt);
    unary(family, "exp", "e to the power", f64::exp).any_case();
    unary(family, "exp2", "2 to the power", f64::exp2);
    unary(family, "exp10", "10 to the power", |power| 10f64.powf(power));
    unary(family, "log", "The natural logarithm", f64::ln).any_case().sql_aliases(&["ln"]);
    unary(family, "log2", "The logarithm to base 2", f64::log2).any_case();
    unary(family, "log10", "The logarithm to base 10", f64::log10).any_case();
    unary(family, "log1p", "`log(1 + number)`, exact near zero", f64::ln_1p);
    unary(family, "sin", "The sine of radians", f64::sin).any_case();
    unary(family, "cos", "The cosine of radians", f64::cos).any_case();
    unary(family, "tan", "The tangent of radians", f64::tan).any_case();
    unary(family, "asin", "The inverse of `sin`", f64::asin).any_case();
    unary(family, "acos", "The inverse of `cos`", f64::acos).any_case();
    unary(family, "atan", "The inverse of `tan`", f64::atan).any_case();
    unary(family, "degrees", "Radians as degrees", f64::to_degrees).any_case();
    unary(family, "radians", "Degrees as radians", f64::to_radians).any_case();
    binary(family, "pow", "`a` to the power `b`", f64::powf).sql_aliases(&["power"]);
    binary(family, "atan2", "The angle of the point `(b, a)`", f64::atan2);
    binary(family, "hypot", "The distance of the point `(a, b)` from the origin", f64::hypot);
    family.add("pi", &[], "3.14159...", |_| Ok(Typed::literal(consts::PI))).any_case();
    family.add("e", &[], "2.71828...", |_| Ok(Typed::literal(consts::E)));
    family
        .add("sign", &[NUMBER], "-1, 0 or 1", |call| {
            call.returns(DataType::Int8, |input| Ok(input.map(|x: f64| if x < 0.0 { -1 } else { i8::from(x != 0.0) })))
        })
        .any_case();
    test(family, "isNaN", "Whether it is `nan`", f64::is_nan).sql_aliases(&["is_nan"]);
    test(family, "isInfinite", "Whether it is `inf` or `-inf`", f64::is_infinite).sql_aliases(&["is_infinite"]);
    test(family, "isFinite", "Whether it is neither infinite nor `nan`", f64::is_finite).sql_aliases(&["is_finite"]);
}

fn unary<'a>(family: &'a mut Family, name: &str, summary: &str, apply: fn(f64) -> f64) -> Entry<'a> {
    family.add(name, &[NUMBER], summary, move |call| call.returns(DataType::Float64, move |input| Ok(input.map(apply))))
}

fn binary<'a>(family: &'a mut Family, name: &str, summary: &str, apply: fn(f64, f64) -> f64) -> Entry<'a> {
    let resolve = move |call: Call| call.returns(DataType::Float64, move |input| Ok(input.map2(apply)));
    family.add(name, &[NUMBER.named("a"), NUMBER.named("b")], summary, resolve).any_case()
}

fn test<'a>(family: &'a mut Family, name: &str, summary: &str, test: fn(f64) -> bool) -> Entry<'a> {
    family.add(name, &[NUMBER], summary, move |call| {
        call.returns(DataType::UInt8, move |input| Ok(input.map(|number| u8::from(test(number)))))
    })
}
