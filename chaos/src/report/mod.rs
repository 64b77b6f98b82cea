//! HTML reports. Each is one file, with no script and nothing to fetch.

mod chart;

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::chart::Chart;
use crate::catalog::{Fault, Workload};
use crate::history::{History, Injection, Micros, Run, seconds};
use crate::verdict::{OUTAGE_MIN, Status, Verdict, WorkloadVerdict, describe};

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn badge(status: Status) -> String {
    format!("<span class={0}>{0}</span>", status.word())
}

/// The cells are HTML.
fn table(class: &str, head: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head: String = head.iter().map(|it| format!("<th>{it}")).collect();
    let rows: String = rows.map(|cells| format!("<tr><td>{}", cells.join("<td>"))).collect();
    format!("<div class=scroll><table class={class}><tr>{head}{rows}</table></div>")
}

fn write_page(path: &Path, title: &str, status: Status, body: &str) -> Result<()> {
    let page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <title>{title}: {}</title><style>{}</style><h1>{title}: {}</h1>{body}</html>\n",
        status.word(),
        include_str!("style.css"),
        badge(status)
    );
    std::fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_run(history: &History, verdict: &Verdict, path: &Path) -> Result<()> {
    let run = &history.run;
    let ends = history.operations.iter().map(|it| it.end).chain(run.injections.iter().map(|it| it.healed));
    let end = ends.max().unwrap_or(0);
    let (operations, faults) = (history.operations.len(), run.injections.len());
    let mut body = format!(
        "<p class=note>Seed {}. {operations} operations and {faults} faults in {:.0} s.",
        run.seed,
        seconds(end)
    );
    body += &findings(verdict);
    if !verdict.workloads.is_empty() {
        body += &(workloads(verdict) + &injections(&run.injections) + &charts(history, verdict, end));
    }
    write_page(path, &format!("Chaos run on {}", run.system), verdict.status(), &body)
}

fn findings(verdict: &Verdict) -> String {
    let mut html: String = verdict.problems.iter().map(|it| format!("<p class=failed>{}", escape(it))).collect();
    for (fault, reason) in &verdict.skipped {
        html += &format!("<p class=incomplete>{fault} was not run: {}", escape(reason));
    }
    for it in &verdict.workloads {
        let Err(violation) = &it.judgement else { continue };
        html += &format!("<h2 class=failed>{}: {}</h2>", it.workload, escape(&violation.explanation));
        if !violation.evidence.is_empty() {
            let rows = violation.evidence.iter().map(|it| describe(it).iter().map(|cell| escape(cell)).collect());
            html += &table("evidence", &["Time", "Client", "Call", "Result"], rows);
        }
    }
    html
}

fn workloads(verdict: &Verdict) -> String {
    let row = |it: &WorkloadVerdict| {
        let (total, longest) = it.time_without_service();
        let mut cells = vec![format!("<a href=#{0}>{0}</a>", it.workload), badge(it.status())];
        cells.extend([it.succeeded, it.failed, it.unknown].map(|count| count.to_string()));
        cells.extend([total, longest].map(|time| format!("{time:.1} s")));
        cells
    };
    let head = ["Workload", "Verdict", "Succeeded", "Failed", "Unknown", "Without service", "Longest"];
    format!("<h2>Workloads</h2>{}", table("counts", &head, verdict.workloads.iter().map(row)))
}

fn injections(injections: &[Injection]) -> String {
    let span = |from: Micros, to: Micros| format!("{:.1} s", seconds(to.saturating_sub(from)));
    let row = |it: &Injection| {
        let description = escape(&it.description) + if it.took_effect { "" } else { " <b class=unknown>no effect</b>" };
        let recovery = it.recovered.map_or("<span class=failed>never</span>".into(), |time| span(it.healed, time));
        vec![span(0, it.start), it.fault.to_string(), description, span(it.start, it.healed), recovery]
    };
    let head = ["At", "Fault", "What happened", "Lasted", "All nodes served after"];
    format!("<h2>Faults</h2>{}", table("times", &head, injections.iter().map(row)))
}

fn charts(history: &History, verdict: &Verdict, end: Micros) -> String {
    let chart = Chart { end, injections: &history.run.injections };
    let mut html = format!(
        "<h2>Latency</h2><p class=note>A dot is an operation that <b class=succeeded>succeeded</b>, \
         <b class=failed>failed</b> or has an <b class=unknown>unknown</b> outcome. Workloads provoke some failures on \
         purpose. A band is a fault, and paler while the nodes recover. A bar under the axis is time without service: \
         {} s or more with no write acknowledged.",
        seconds(OUTAGE_MIN)
    );
    for WorkloadVerdict { workload, outages, .. } in &verdict.workloads {
        let claim = workload.to_possible_value().and_then(|it| Some(it.get_help()?.to_string())).unwrap_or_default();
        html += &format!("<h3 id={workload}>{workload} <span class=note>{}</span></h3>", escape(&claim));
        html += &chart.draw(&workload.to_string(), &history.of(*workload), outages);
    }
    html
}

/// Every workload under every fault, with links to the runs' reports.
pub fn write_campaign(workloads: &[Workload], runs: &[(Fault, Run, Verdict)], path: &Path) -> Result<()> {
    let row = |(fault, run, verdict): &(Fault, Run, Verdict)| {
        let strikes = run.injections.iter().filter(|it| it.took_effect).count();
        let operations: usize = verdict.workloads.iter().map(|it| it.succeeded + it.failed + it.unknown).sum();
        let link = format!("<a href={fault}/report.html>{fault}</a>");
        let mut cells = vec![link, badge(verdict.status()), strikes.to_string(), operations.to_string()];
        let mark = |it: &WorkloadVerdict| {
            if it.judgement.is_ok() { "<b class=passed>✓</b>" } else { "<b class=failed>✗</b>" }
        };
        cells.extend(verdict.workloads.iter().map(|it| mark(it).to_owned()));
        cells
    };
    let names: Vec<_> = workloads.iter().map(Workload::to_string).collect();
    let head: Vec<_> =
        ["Fault", "Verdict", "Strikes", "Operations"].into_iter().chain(names.iter().map(|it| &**it)).collect();
    let status = Status::worst(runs.iter().map(|(.., verdict)| verdict));
    write_page(path, "Chaos campaign", status, &table("matrix", &head, runs.iter().map(row)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::examples::*;

    #[test]
    fn a_report_shows_the_evidence_and_keeps_text_as_text() {
        let (mut history, folder) = (passing(), tempfile::tempdir().unwrap());
        history.operations.push(last(listed(8, 9, &[])));
        history.run.incidents.push("<script>".into());
        history.run.injections[0].description = "<script>".into();
        let path = folder.path().join("report.html");
        write_run(&history, &Verdict::of(&history), &path).unwrap();
        let page = std::fs::read_to_string(path).unwrap();
        assert!(page.contains("set: 1 is missing") && page.contains("<td>Add { id: 1 }"));
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    }
}
