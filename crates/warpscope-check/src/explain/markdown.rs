//! Listings in a report.

/// The most lines of any one listing.
const MOST_LINES: usize = 150;

pub(super) fn fenced(language: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.into_iter().collect();
    if lines.len() > MOST_LINES {
        let left_out = format!("... {} lines left out ...", lines.len() - MOST_LINES);
        lines.splice(MOST_LINES / 2..lines.len() - MOST_LINES / 2, [left_out]);
    }
    format!(
        "```{language}\n{}\n```\n\n",
        lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
    )
}
