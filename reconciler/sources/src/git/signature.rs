//! SSH signatures on commits and tags.

use std::path::Path;

use fairsync_model::text::without_mark;
use git2::{Commit, ErrorCode, Oid, Repository};
use ssh_key::{HashAlg, PublicKey, SshSig};

use super::trouble::Trouble;

const ARMOR: &[u8] = b"-----BEGIN SSH SIGNATURE-----";

struct Signed {
    signature: Vec<u8>,
    content: Vec<u8>,
}

impl Signed {
    fn new(signature: &[u8], content: &[u8]) -> Self {
        Self { signature: signature.to_vec(), content: content.to_vec() }
    }
}

/// Why the commit is not to be trusted, unless a trusted key signed it or one of `tags` on it.
pub fn refusal<'a>(
    repository: &Repository,
    commit: &Commit,
    tags: impl Iterator<Item = &'a (String, Oid)>,
    keys: &Path,
) -> Result<Option<String>, Trouble> {
    let text = fairsync_base::small_file::read(keys).map_err(|cause| cause.to_string());
    let keys = text
        .and_then(|text| trusted_keys(&String::from_utf8_lossy(&text)))
        .map_err(|why| Trouble::Remote(format!("cannot use {}: {why}", keys.display())))?;
    let mut refusal =
        "neither the commit nor a tag of it has an SSH signature, which `trusted_keys` requires"
            .to_owned();
    for Signed { signature, content } in signatures(repository, commit, tags)? {
        let Ok(signature) = SshSig::from_pem(signature.trim_ascii()) else { continue };
        let signer = signature.public_key().fingerprint(HashAlg::Sha256);
        refusal = match keys.iter().find(|key| key.key_data() == signature.public_key()) {
            Some(key) if key.verify("git", &content, &signature).is_ok() => return Ok(None),
            Some(_) => format!("its signature by {signer} does not match its content"),
            None => format!("it is signed by {signer}, which is not among `trusted_keys`"),
        };
    }
    Ok(Some(refusal))
}

/// Those of the commit, and of the `tags` that point at it.
fn signatures<'a>(
    repository: &Repository,
    commit: &Commit,
    tags: impl Iterator<Item = &'a (String, Oid)>,
) -> Result<Vec<Signed>, git2::Error> {
    let mut signed = Vec::new();
    match repository.extract_signature(&commit.id(), None) {
        Ok((signature, content)) => signed.push(Signed::new(&signature, &content)),
        Err(error) if error.code() == ErrorCode::NotFound => {}
        Err(error) => return Err(error),
    }
    let objects = repository.odb()?;
    for (name, id) in tags {
        let Ok(tag) = repository.find_tag(*id) else { continue };
        // The signature covers the tag's own name, so one cannot be passed off as another.
        if tag.target_id() == commit.id()
            && name.strip_prefix("refs/tags/").map(str::as_bytes) == Some(tag.name_bytes())
        {
            let object = objects.read(*id)?;
            let start = object.data().windows(ARMOR.len()).rposition(|window| window == ARMOR);
            let parts = start.map(|start| object.data().split_at(start));
            signed.extend(parts.map(|(content, signature)| Signed::new(signature, content)));
        }
    }
    Ok(signed)
}

/// One public key a line, bare or after its principals as in git's allowed signers file.
pub fn trusted_keys(text: &str) -> Result<Vec<PublicKey>, String> {
    let lines = without_mark(text).lines().map(str::trim).zip(1..);
    let keys = lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| key_in(line).map_err(|fault| format!("line {number} {fault}")));
    let keys = keys.collect::<Result<Vec<_>, _>>()?;
    if keys.is_empty() { Err("it holds no key".to_owned()) } else { Ok(keys) }
}

fn key_in(line: &str) -> Result<PublicKey, String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let found = words
        .windows(2)
        .enumerate()
        .find_map(|(at, pair)| Some((at, PublicKey::from_openssh(&pair.join(" ")).ok()?)));
    let (at, key) = found.ok_or("holds no SSH public key")?;
    // Ignoring an expiry date would trust a key for longer than was meant.
    let is_option = |word: &str| {
        (word.contains('=') || word.contains("cert-authority")) && word != "namespaces=\"git\""
    };
    match words[..at].iter().find(|word| is_option(word)) {
        Some(option) => Err(format!("has the option {option}, which is not supported")),
        None => Ok(key),
    }
}
