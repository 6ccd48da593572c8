//! The resources that a pod asks for.

use fairsync_model::Decimal;
use serde_json::Value;

use super::list;

/// What the scheduler reserves, in millionths: containers and sidecars run together, while each
/// init container runs alone, beside the sidecars before it.
pub fn request(pod: &Value, resource: &str) -> Result<i128, String> {
    let spec = &pod["spec"];
    let asked = |holder: &Value| {
        holder["resources"]["requests"][resource].as_str().map(quantity).transpose()
    };
    let (mut sidecars, mut init_peak) = (0, 0);
    for container in list(&spec["initContainers"]) {
        let amount = asked(container)?.unwrap_or(0);
        init_peak = init_peak.max(sidecars + amount);
        sidecars += if container["restartPolicy"] == "Always" { amount } else { 0 };
    }
    let main = list(&spec["containers"])
        .iter()
        .map(|container| Ok(asked(container)?.unwrap_or(0)))
        .sum::<Result<i128, String>>()?;
    let overhead = spec["overhead"][resource].as_str().map_or(Ok(0), quantity)?;
    Ok(asked(spec)?.unwrap_or(init_peak.max(main + sidecars)) + overhead)
}

/// A quantity such as `500m`, `2k`, `1.5Gi` or `129e6`, in millionths.
fn quantity(text: &str) -> Result<i128, String> {
    Decimal::from_quantity(text)
        .map(Decimal::millionths)
        .filter(|amount| (0..1 << 100).contains(amount))
        .ok_or_else(|| format!("`{text}` is not a quantity"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_are_read_by_value() {
        for (text, millionths) in [
            ("500m", 500_000),
            ("2k", 2_000_000_000),
            ("1536Mi", 1_610_612_736_000_000),
            ("129e6", 129_000_000_000_000),
            ("100u", 100),
        ] {
            assert_eq!(super::quantity(text), Ok(millionths), "{text}");
        }
        assert!(super::quantity("1K").is_err());
    }
}
