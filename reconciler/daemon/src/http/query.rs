//! AUDITOR's query grammar, such as `stop_time[gt]=…&meta[site_id][c][0]=nemo&limit=10`.

use std::collections::HashSet;

use fairsync_model::text::excerpt;
use fairsync_model::{Field, Operator, Search};

pub fn parse(query: &str) -> Result<Search, String> {
    let (mut search, mut seen) = (Search::default(), HashSet::new());
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        let wrong = |why: &str| format!("`{}={}`: {why}", excerpt(&key, 80), excerpt(&value, 80));
        if !key.ends_with("[]") && !seen.insert(key.clone()) {
            return Err(wrong("this key is given twice"));
        }
        let steps: Vec<&str> =
            key.split('[').map(|step| step.strip_suffix(']').unwrap_or(step)).collect();
        let number = || {
            value
                .parse::<i64>()
                .ok()
                .filter(|number| *number >= 0)
                .ok_or_else(|| wrong("expected a whole number of 0 or more"))
        };
        let operator = |name: &str| {
            name.parse::<Operator>()
                .map_err(|_| wrong("the operators are gt, gte, lt, lte and equals"))
        };
        match (&steps[..], steps[0].parse().ok()) {
            (["record_id"], _) => search.record_id = Some(value.to_string()),
            (["limit"], _) => search.limit = Some(number()?.unsigned_abs()),
            ([_, name], Some(Field::Runtime)) => {
                search.bounds.push((Field::Runtime, operator(name)?, number()?))
            }
            ([_, name], Some(time @ (Field::StartTime | Field::StopTime))) => {
                let bound = chrono::DateTime::parse_from_rfc3339(&value)
                    .map_err(|_| wrong("expected an RFC 3339 time, with + written as %2B"))?;
                search.bounds.push((time, operator(name)?, bound.timestamp_micros()));
            }
            (["component", component, name], _) => {
                search.amounts.push(((*component).to_owned(), operator(name)?, number()?))
            }
            (["meta", meta, test @ ("c" | "dnc"), _], _) => {
                search.meta.push(((*meta).to_owned(), value.to_string(), *test == "c"))
            }
            (["meta", ..], _) => return Err(wrong("write meta[KEY][c][0]=VALUE, or dnc for c")),
            (["sort_by", direction @ ("asc" | "desc")], _) => {
                let by = value
                    .parse::<Field>()
                    .map_err(|_| wrong("sort by start_time, stop_time, runtime or record_id"))?;
                search.order.get_or_insert((by, *direction == "desc"));
            }
            _ => {
                return Err(wrong(
                    "the keys are record_id, start_time, stop_time, runtime, meta, component, sort_by and limit",
                ));
            }
        }
    }
    Ok(search)
}
