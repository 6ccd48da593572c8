//! Buffers that have a limit.

/// Grows by powers of two. Left to itself, a vector may take nearly twice a limit that it is within.
pub fn append(bytes: &mut Vec<u8>, piece: &[u8]) {
    bytes.reserve_exact((bytes.len() + piece.len()).next_power_of_two() - bytes.len());
    bytes.extend_from_slice(piece);
}
