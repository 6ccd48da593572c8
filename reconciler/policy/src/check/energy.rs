//! The energy figures of a site's clusters.

use fairsync_model::Decimal;

use super::Checker;
use crate::document::Path;
use crate::energy::EnergySpec;
use crate::syntax::SiteFile;
use crate::{Energy, OwnCluster};

impl Checker<'_> {
    pub(super) fn own_clusters(&mut self, file: &SiteFile) -> Vec<OwnCluster> {
        let own = file.clusters.iter().filter_map(|(name, spec)| {
            let path = Path::root().at("clusters").at(name).at("energy");
            let energy = spec.energy.as_ref().and_then(|spec| self.energy(spec, &path));
            Some(OwnCluster { source: self.catalog.source(self.site, name)?.clone(), energy })
        });
        own.collect()
    }

    fn energy(&mut self, spec: &EnergySpec, path: &Path) -> Option<Energy> {
        if spec.watts_per_core.is_some_and(|watts| watts.0 == Decimal::ZERO) {
            let hint = "if the power is not known, leave `energy` out";
            self.document.error(&path.at("watts_per_core"), "no core runs on 0 W", hint);
        }
        if spec.pue.is_some_and(|pue| pue.0 < Decimal::ONE) {
            let hint = "write the building's power over that of its computers, such as 1.3";
            self.document.error(&path.at("pue"), "a PUE is at least 1", hint);
        }
        let grams_co2_per_kwh = spec.grams_co2_per_kwh.map(|grams| grams.0);
        if grams_co2_per_kwh.is_some_and(|grams| grams > Decimal::ZERO && grams < Decimal::whole(2))
        {
            let hint = "the unit is grams: for 0.363 kg, write 363";
            self.document.warn(&path.at("grams_co2_per_kwh"), "this looks like kilograms", hint);
        }
        Some(Energy { watts_per_core: spec.watts_per_core?.0, pue: spec.pue?.0, grams_co2_per_kwh })
    }
}
