//! Values over time.

use fairsync_model::Time;
use maud::{Markup, html};

use super::{brief, percent, text};

/// The side of the square that lines are drawn in, before it is stretched to the page.
const SIDE: f64 = 1_000.0;

/// So many lines can be told apart in one chart.
pub const MOST_LINES: usize = 6;

pub struct LineChart<'a> {
    pub title: &'a str,
    pub from: Time,
    pub to: Time,
    /// Up to six are told apart, by dash and by colour.
    pub series: Vec<Series>,
}

#[derive(Clone, PartialEq)]
pub struct Series {
    pub label: String,
    /// In order of time. `None` is a gap.
    pub points: Vec<(Time, Option<f64>)>,
    /// Each value holds until the next point, and the last until the chart's end.
    pub steps: bool,
}

/// Side by side.
pub fn on_common_axes(charts: Vec<LineChart>) -> Markup {
    let points = charts.iter().flat_map(|chart| &chart.series).flat_map(|series| &series.points);
    let high = points.filter_map(|point| point.1).fold(0.0, f64::max);
    html! { .charts { @for chart in &charts { (chart.render_up_to(high)) } } }
}

impl LineChart<'_> {
    /// Nothing if no figure is known.
    pub fn render_if_known(&self) -> Markup {
        let mut points = self.series.iter().flat_map(|series| &series.points);
        if points.any(|point| point.1.is_some()) { self.render() } else { Markup::default() }
    }

    /// Only the lines are stretched, so text keeps its size on any screen.
    pub fn render(&self) -> Markup {
        self.render_up_to(0.0)
    }

    /// Charts that are given the highest value of them all have the same axis.
    pub(crate) fn render_up_to(&self, high: f64) -> Markup {
        let levels = self.levels(high);
        let (low, high) = (levels[0], levels[levels.len() - 1]);
        let depth = |value: f64| (high - value) / (high - low);
        let class = |series: usize| format!("line s{0} d{0}", series % 6);
        html! { figure {
            figcaption { (text(self.title)) }
            ul.legend { @for (index, series) in self.series.iter().enumerate() { li {
                svg width="44" height="12" aria-hidden="true" { path class=(class(index)) d="M0 6H44" {} }
                (text(&series.label))
                @if series.points.iter().all(|point| point.1.is_none()) { " (unknown)" }
            } } }
            .plot { svg width="100%" height="220" role="img" aria-label=(self.title) {
                @for &level in &levels {
                    @let y = percent(depth(level));
                    line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                    text x="-6" y=(y) dy="4" text-anchor="end" { (brief(level)) }
                }
                @for (time, label) in self.ticks() {
                    @let x = percent(self.across(time));
                    line.grid x1=(x) x2=(x) y1="0" y2="100%" {}
                    text x=(x) y="100%" dy="18" text-anchor="middle" { (label) }
                }
                svg viewBox=(format!("0 0 {SIDE} {SIDE}")) preserveAspectRatio="none" {
                    @for (index, series) in self.series.iter().enumerate() {
                        path class=(class(index)) d=(self.path(series, depth)) { title { (text(&series.label)) } }
                    }
                }
            } }
        } }
    }

    fn across(&self, time: Time) -> f64 {
        let length = (self.to - self.from).num_seconds().max(1);
        ((time - self.from).num_seconds() as f64 / length as f64).clamp(0.0, 1.0)
    }

    /// At least two round values, which enclose 0, `high` and all points.
    fn levels(&self, high: f64) -> Vec<f64> {
        let points = self.series.iter().flat_map(|series| &series.points);
        let values = points.filter_map(|point| point.1).filter(|value| value.is_finite());
        let (low, high) = values.fold((0.0, high), |(low, high), v| (v.min(low), v.max(high)));
        let rough = if high - low > 1e-9 { (high - low) / 5.0 } else { 1.0 };
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|n| n * power >= rough).unwrap_or(10.0) * power;
        let (first, last) = ((low / step).floor() as i32, (high / step).ceil() as i32);
        (first..=last.max(first + 1)).map(|level| f64::from(level) * step).collect()
    }

    /// Up to four round times, in UTC: more would collide on a phone.
    fn ticks(&self) -> Vec<(Time, String)> {
        let (from, to) = (self.from.timestamp(), self.to.timestamp());
        let rough = (to - from) / 4 + 1;
        let round = [60, 300, 900, 3_600, 10_800, 21_600, 43_200].into_iter().find(|&s| s >= rough);
        let step = round.unwrap_or((rough / 86_400 + 1) * 86_400);
        let grain = step.min(86_400);
        let first = (from + grain - 1).div_euclid(grain) * grain;
        let times = (first..=to).step_by(step as usize).filter_map(|s| Time::from_timestamp(s, 0));
        let label = |time: Time| match step {
            ..86_400 if time.timestamp() % 86_400 != 0 => time.format("%H:%M"),
            ..7_776_000 => time.format("%-d %b"),
            _ => time.format("%b %Y"),
        };
        times.map(|time| (time, label(time).to_string())).collect()
    }

    fn path(&self, series: &Series, depth: impl Fn(f64) -> f64) -> String {
        let (mut path, mut is_drawing) = (String::new(), false);
        for &(time, value) in series.points.iter().chain(&[(self.to, None)]) {
            let x = self.across(time) * SIDE;
            if is_drawing && series.steps {
                path += &format!("H{x:.1}");
            }
            let y = value.filter(|value| value.is_finite()).map(|value| depth(value) * SIDE);
            path += &match y {
                // The empty stroke shows a point between two gaps as a dot.
                Some(y) if !is_drawing => format!("M{x:.1} {y:.1}h0"),
                Some(y) if series.steps => format!("V{y:.1}"),
                Some(y) => format!("L{x:.1} {y:.1}"),
                None => String::new(),
            };
            is_drawing = y.is_some();
        }
        path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(values: &[Option<f64>], steps: bool) -> String {
        let day = |day: i64| Time::from_timestamp(day * 86_400, 0).unwrap();
        let points = (0..).map(day).zip(values.iter().copied()).collect();
        let series = vec![Series { label: "</svg><script>".into(), points, steps }];
        LineChart { title: "\"><b>", from: day(0), to: day(4), series }.render().into_string()
    }

    #[test]
    fn a_gap_breaks_the_line_and_a_step_holds_until_it() {
        let values = [Some(10.0), Some(5.0), None, Some(0.0)];
        assert!(drawn(&values, false).contains("\"M0.0 0.0h0L250.0 500.0M750.0 1000.0h0\""));
        assert!(
            drawn(&values, true).contains("\"M0.0 0.0h0H250.0V500.0H500.0M750.0 1000.0h0H1000.0\"")
        );
    }

    #[test]
    fn odd_values_and_names_do_no_harm() {
        for values in [&[][..], &[Some(0.0)], &[Some(f64::NAN), Some(-3.0)]] {
            let chart = drawn(values, true);
            assert!(
                ["NaN", "inf", "<script", "<b>"].iter().all(|bad| !chart.contains(bad)),
                "{chart}"
            );
        }
    }
}
