//! Reads and refreshes beside their baselines, as an SVG bar chart.

use crate::{figure::number, report::Report, rows::Baseline};

const WIDTH: usize = 720;
const LINE: usize = 28;
const BAR_LEFT: f64 = 270.0;
const LONGEST_BAR: f64 = 420.0;

/// A store, its label and its colour.
const BARS: [(&str, &str, &str); 3] = [
    ("pgbench", "pgbench, the SQL alone", "#9aa4ae"),
    ("postgres", "token-ledger on Postgres", "#1f6feb"),
    ("sqlite", "token-ledger on SQLite", "#1a7f64"),
];
/// A title, a bar for each store and the target's label.
const PANEL: usize = LINE * (BARS.len() + 2);

pub fn svg(report: &Report) -> String {
    let reads = panel(report, "reads", "Token reads per second", 0);
    let refreshes = panel(report, "refreshes", "Refreshes per second", PANEL);
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img" font-family="sans-serif" font-size="14">
<title>Token reads and refreshes per second, beside pgbench</title>
<rect width="100%" height="100%" fill="white"/>
{reads}{refreshes}</svg>
"#,
        height = 2 * PANEL + LINE / 2,
    )
}

fn panel(report: &Report, name: &str, title: &str, top: usize) -> String {
    let rate = |store: &str| {
        let rows =
            report.rows.iter().filter(|row| row.store == store && [name, "baseline"].contains(&&*row.row));
        rows.flat_map(|row| &row.figures).find(|figure| figure.name == name).map(|figure| figure.value)
    };
    let rates = BARS.map(|(store, ..)| rate(store));
    let target = rate("pgbench").map(|baseline| baseline * Baseline::TARGET_RATIO);
    let scale = LONGEST_BAR / rates.into_iter().chain([target]).flatten().fold(1.0, f64::max);

    let mut lines = vec![format!(r#"<text x="12" y="{}" font-weight="bold">{title}</text>"#, top + LINE)];
    if let Some(target) = target {
        let (x, from, to) = (BAR_LEFT + target * scale, top + LINE + 4, top + PANEL - 16);
        lines.push(format!(r#"<path d="M{x:.0} {from}V{to}" stroke="gray" stroke-dasharray="3"/>"#));
        lines.push(format!(
            r#"<text x="{x:.0}" y="{}" text-anchor="middle" font-size="12" fill="gray">target</text>"#,
            top + PANEL - 2
        ));
    }
    for (line, ((_, label, colour), rate)) in (2..).zip(BARS.into_iter().zip(rates)) {
        let Some(rate) = rate else { continue };
        let (y, width) = (top + line * LINE, rate * scale);
        lines.extend([
            format!(r#"<text x="12" y="{y}">{label}</text>"#),
            format!(
                r#"<rect x="{BAR_LEFT}" y="{}" width="{width:.0}" height="20" fill="{colour}"/>"#,
                y - 15
            ),
            format!(r#"<text x="{}" y="{y}" text-anchor="end">{}</text>"#, BAR_LEFT - 8.0, number(rate)),
        ]);
    }
    lines.join("\n") + "\n"
}
