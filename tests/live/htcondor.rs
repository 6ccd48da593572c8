//! htcondor
