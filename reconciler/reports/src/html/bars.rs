//! Bars that lie down, so that names are readable and the chart grows with their number.

use fairsync_model::text::excerpt;
use maud::{Markup, html};

use super::{brief, percent, text};

const LABEL_HEIGHT: usize = 24;
const BAR_HEIGHT: usize = 14;
/// The rest of the width is for the longest bar's value.
const LONGEST: f64 = 0.84;

pub struct BarChart<'a> {
    pub title: &'a str,
    /// Up to three are told apart without colour: filled, outlined, and dashed.
    pub series: &'a [&'a str],
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: String,
    /// One for each series, of 0 or more. `None` is shown as unknown.
    pub values: Vec<Option<f64>>,
}

impl BarChart<'_> {
    /// Widths are percentages and there is no `viewBox`, so text keeps its size on any screen.
    pub fn render(&self) -> Markup {
        let values = self.bars.iter().flat_map(|bar| bar.values.iter().flatten());
        let most =
            values.copied().filter(|value| value.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
        let height = LABEL_HEIGHT + BAR_HEIGHT * self.series.len();
        let class = |series: usize| format!("s{} b{}", series % 6, series % 3);
        html! { figure {
            figcaption { (text(self.title)) }
            ul.legend { @for (series, name) in self.series.iter().enumerate() { li {
                svg width="30" height="12" aria-hidden="true" {
                    rect class=(class(series)) x="1" y="1" width="28" height="10" {}
                }
                (text(name))
            } } }
            svg.bars width="100%" height=(height * self.bars.len() + 4) role="img" aria-label=(self.title) {
                @for (row, bar) in self.bars.iter().enumerate() { g {
                    title { (text(&bar.label)) }
                    text.name x="0" y=(row * height + LABEL_HEIGHT - 5) { (excerpt(&bar.label, 40)) }
                    @for (series, value) in bar.values.iter().enumerate() {
                        @let value = value.filter(|value| value.is_finite());
                        @let y = row * height + LABEL_HEIGHT + series * BAR_HEIGHT;
                        @let width = percent(value.unwrap_or(0.0).max(0.0) / most * LONGEST);
                        rect class=(class(series)) x="1" y=(y) width=(width) height="10" {}
                        text x=(width) dx="6" y=(y + 9) { (value.map_or("unknown".to_owned(), brief)) }
                    }
                } }
            }
        } }
    }
}
