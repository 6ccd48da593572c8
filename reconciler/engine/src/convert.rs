//! From the config of one of AUDITOR's plugins to a policy and a host config.

pub use fairsync_convert::Converted;

pub fn plugin(path: &std::path::Path, site: &str) -> crate::Result<Converted> {
    fairsync_convert::convert(path, site).map_err(crate::Error::Other)
}
