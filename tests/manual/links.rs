//! Relative links lead to a file, and to a heading in it.

use crate::page::{Page, assert_none, markdown, pages, repository};

/// As GitHub and GitLab make it.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').map_or((link, None), |(file, to)| (file, Some(to)));
    let own = repository().join(&page.path);
    let target = if file.is_empty() { own } else { own.with_file_name(file) };
    let Some(wanted) = wanted else { return target.exists() };
    let target = Page::parse(file, &std::fs::read_to_string(target).unwrap_or_default());
    target.headings.iter().any(|heading| anchor(heading) == wanted)
}

#[test]
fn every_link_leads_somewhere() {
    assert_none(pages().iter().flat_map(|page| {
        let relative = page.links.iter().filter(|(_, link)| !link.contains("://"));
        let broken = relative.filter(|(_, link)| !leads_somewhere(page, link));
        broken.map(|(place, link)| format!("{place}: there is no {link}"))
    }));
}

#[test]
fn the_index_links_every_page() {
    let pages = pages();
    let index = pages.iter().find(|page| page.path == "docs/README.md").unwrap();
    let is_linked = |path: &str| index.links.iter().any(|(_, link)| format!("docs/{link}") == path);
    let orphans =
        markdown("docs").into_iter().filter(|path| *path != index.path && !is_linked(path));
    assert_none(orphans.map(|path| format!("add {path} to {}", index.path)));
}
