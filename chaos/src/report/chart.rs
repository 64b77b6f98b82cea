//! One workload's latency over time as SVG, with the faults behind it and its time without service below.

use std::collections::BTreeSet;

use super::escape;
use crate::history::{Injection, Micros, Operation, Outcome, seconds};

const WIDTH: f64 = 1100.0;
const LEFT: f64 = 48.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 18.0;
const BOTTOM: f64 = 128.0;
/// The labels of the latency axis: the decades from 100 µs.
const DECADES: [&str; 6] = ["0.1 ms", "1 ms", "10 ms", "0.1 s", "1 s", "10 s"];
/// About the width of a label's character.
const CHARACTER_WIDTH: f64 = 6.5;

pub struct Chart<'a> {
    /// The end of the time axis.
    pub end: Micros,
    pub injections: &'a [Injection],
}

impl Chart<'_> {
    pub fn draw(&self, title: &str, operations: &[&Operation], outages: &[(Micros, Micros)]) -> String {
        let outages: String =
            outages.iter().map(|span| self.bar("outage", *span, BOTTOM + 3.0, 4.0, "no service")).collect();
        let (faults, axes, dots) = (self.faults(), self.axes(), self.dots(operations));
        format!(
            "<div class=scroll><svg viewBox='0 0 {WIDTH} {}' role=img aria-label='Latency of {title} over time'>\
             {faults}{axes}{dots}{outages}</svg></div>",
            BOTTOM + 24.0
        )
    }

    fn x(&self, time: Micros) -> f64 {
        LEFT + (RIGHT - LEFT) * time as f64 / self.end.max(1) as f64
    }

    fn y(decade: f64) -> f64 {
        let highest = (DECADES.len() - 1) as f64;
        BOTTOM - (BOTTOM - TOP) * decade.clamp(0.0, highest) / highest
    }

    fn bar(&self, class: &str, (start, end): (Micros, Micros), y: f64, height: f64, title: &str) -> String {
        let (x, width) = (self.x(start), (self.x(end) - self.x(start)).max(2.0));
        let title = format!("{}: {:.1} to {:.1} s", escape(title), seconds(start), seconds(end));
        format!("<rect class={class} x={x:.1} y={y} width={width:.1} height={height}><title>{title}</title></rect>")
    }

    /// A name is left out where it would run into the one before. The band's tooltip has it.
    fn faults(&self) -> String {
        let (mut svg, mut free_from) = (String::new(), 0.0);
        for it in self.injections {
            let (name, x, height) = (it.fault.to_string(), self.x(it.start), BOTTOM - TOP);
            svg += &self.bar("recovery", (it.healed, it.recovered.unwrap_or(self.end)), TOP, height, "recovering");
            svg += &self.bar("fault", (it.start, it.healed), TOP, height, &format!("{name}, {}", it.description));
            if x >= free_from {
                svg += &format!("<text x={x:.1} y={}>{name}</text>", TOP - 5.0);
                free_from = x + CHARACTER_WIDTH * (name.len() + 1) as f64;
            }
        }
        svg
    }

    fn axes(&self) -> String {
        let mut svg = String::new();
        for (label, decade) in DECADES.iter().zip(0..) {
            let y = Chart::y(decade.into());
            svg += &format!("<line x1={LEFT} x2={RIGHT} y1={y} y2={y} />");
            svg += &format!("<text x={} y={} text-anchor=end>{label}</text>", LEFT - 6.0, y + 4.0);
        }
        let end_s = self.end / 1_000_000;
        let step = (0..).flat_map(|power| [1, 2, 5].map(|it| it * 10u64.pow(power))).find(|step| end_s / step <= 12);
        for second in (0..=end_s).step_by(step.unwrap_or(1) as usize) {
            let x = self.x(second * 1_000_000);
            svg += &format!("<text x={x:.1} y={} text-anchor=middle>{second} s</text>", BOTTOM + 20.0);
        }
        svg
    }

    /// One dot for each pixel, so that the page's size is bounded however long the run.
    fn dots(&self, operations: &[&Operation]) -> String {
        let mut layers = ["succeeded", "failed", "unknown"].map(|class| (class, BTreeSet::new()));
        for it in operations {
            let layer = match it.outcome {
                Outcome::Succeeded(_) => 0,
                Outcome::Failed(_) => 1,
                Outcome::Unknown(_) => 2,
            };
            let decade = ((it.end - it.start).max(1) as f64).log10() - 2.0;
            layers[layer].1.insert((self.x(it.start) as i32, Chart::y(decade) as i32));
        }
        let path = |(class, dots): &(&str, BTreeSet<(i32, i32)>)| {
            format!(
                "<path class={class} d='{}' />",
                dots.iter().map(|(x, y)| format!("M{x} {y}h0")).collect::<String>()
            )
        };
        layers.iter().map(path).collect()
    }
}
