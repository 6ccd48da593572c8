//! Reading `/cloud/status/`. Only it shows the limits as stored: the list cuts them to fit.

use fairsync_model::text::{excerpt, grouped};
use fairsync_model::{Csv2Setting, Demand, Value};
use serde_json::Value as Json;

/// A cloud as one group has it.
#[derive(PartialEq, Eq)]
pub struct Cloud {
    softmax: Option<i64>,
    ctl: Option<i64>,
    pub quota: Option<i64>,
    is_enabled: bool,
}

impl Cloud {
    fn of(row: &Json) -> Result<Self, String> {
        Ok(Self {
            softmax: number(row, "cores_soft_quota")?,
            ctl: number(row, "cores_ctl")?,
            // CSV2 shows 0 for a quota that it has not learnt from the cloud.
            quota: number(row, "cores_quota")?.filter(|&quota| quota > 0),
            is_enabled: number(row, "enabled")? != Some(0),
        })
    }

    fn stored(&self, limit: Csv2Setting) -> Option<i64> {
        match limit {
            Csv2Setting::Softmax => self.softmax,
            Csv2Setting::Ctl => self.ctl,
        }
    }

    pub fn value(&self, limit: Csv2Setting) -> Value {
        match self.stored(limit) {
            Some(cores @ 0..) => Value::whole(cores),
            Some(-1) => Value::parse(fairsync_model::UNLIMITED),
            Some(other) => Value::Word(format!("negative({other})")),
            None => Value::Word("unset".to_owned()),
        }
    }

    pub fn caveat(&self, limit: Csv2Setting) -> Option<String> {
        match (self.stored(limit), self.quota) {
            _ if !self.is_enabled => Some("the cloud is disabled in CSV2, and starts no VM".into()),
            (Some(..-1), _) => Some("CSV2 takes this negative value as 0: no VM may run".into()),
            (Some(cores), Some(quota)) if cores > quota => Some(format!(
                "it is above the cloud's quota of {} cores, which applies instead",
                grouped(quota)
            )),
            _ => None,
        }
    }
}

/// One group's part of a reply, which by the user's settings may hold other groups too.
pub struct Status<'a> {
    reply: &'a Json,
    group: &'a str,
}

impl<'a> Status<'a> {
    pub fn of(reply: &'a Json, group: &'a str) -> Self {
        Self { reply, group }
    }

    fn rows(&self, list: &str) -> Result<impl Iterator<Item = &'a Json> + use<'a>, String> {
        let rows = self.reply[list].as_array().ok_or(format!("the status has no `{list}`"))?;
        let group = self.group;
        Ok(rows.iter().filter(move |row| row["group_name"] == group && row["tag"] != "_total"))
    }

    pub fn cloud_names(&self) -> impl Iterator<Item = &'a str> {
        let rows = self.rows("cloud_status_list").into_iter().flatten();
        rows.filter_map(|row| row["cloud_name"].as_str()).filter(|name| !name.is_empty())
    }

    pub fn cloud(&self, name: &str) -> Result<Option<Cloud>, String> {
        let rows = self.rows("cloud_status_list")?.filter(|row| row["cloud_name"] == name);
        let mut clouds = rows.map(Cloud::of).collect::<Result<Vec<_>, _>>()?;
        clouds.dedup();
        if clouds.len() > 1 {
            return Err(format!("the status shows `{name}` twice, with different limits"));
        }
        Ok(clouds.pop())
    }

    /// Jobs belong to the group, whichever of its clouds runs them.
    pub fn demand(&self) -> Result<Demand, String> {
        let mut demand = Demand::default();
        for row in self.rows("job_totals_list")? {
            let count = |field| number(row, field).map(|found| found.unwrap_or(0).max(0));
            let cores = count("request_cpus")?;
            demand.idle = demand.idle.saturating_add(cores * count("js_idle")?);
            demand.running = demand.running.saturating_add(cores * count("js_running")?);
        }
        Ok(demand)
    }
}

/// One of CSV2's 32-bit integers, or null. Those that SQL summed arrive as strings.
fn number(row: &Json, field: &str) -> Result<Option<i64>, String> {
    let text = match row.get(field).ok_or_else(|| format!("the status has no `{field}`"))? {
        Json::Null => return Ok(None),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    };
    let whole = match text.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => &text,
    };
    let parsed = whole.parse::<i32>().map(|number| Some(number.into()));
    parsed.map_err(|_| format!("`{field}` is `{}`, which is no count", excerpt(&text, 40)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_come_as_numbers_strings_or_null() {
        let read = |value: Json| number(&json!({ "n": value }), "n");
        for value in [json!(32), json!("32"), json!(32.0), json!("32.0000")] {
            assert_eq!(read(value), Ok(Some(32)));
        }
        assert_eq!(read(Json::Null), Ok(None));
        for value in [json!(1.5), json!(""), json!("many"), json!([1]), json!(1_u64 << 40)] {
            assert!(read(value.clone()).is_err(), "{value}");
        }
        assert!(number(&json!({}), "n").is_err());
    }
}
