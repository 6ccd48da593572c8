//! Slurm's decayed usage by association, and the rank that Fair Tree makes of it.

use crate::Multifactor;

pub struct FairTree {
    /// The accounts, then the root, then the users.
    nodes: Vec<Node>,
    root: usize,
    /// By node, those that compete below it.
    children: Vec<Vec<usize>>,
    /// In seconds; infinite without decay.
    mean_life: f64,
    period: i64,
    /// When usage was last brought up to date.
    updated: i64,
    is_ranked: bool,
}

#[derive(Clone, Default)]
struct Node {
    parent: Option<usize>,
    /// Nothing for `parent`.
    share: Option<f64>,
    usage: f64,
    rate: f64,
    /// What to add for the jobs that started or stopped since the last update.
    correction: f64,
    level: f64,
    factor: f64,
}

impl FairTree {
    /// `accounts` has each one's parent, and `users` each one's account.
    pub fn new(accounts: &[Option<usize>], users: &[usize], options: &Multifactor) -> Self {
        let root = accounts.len();
        let parents = accounts.iter().map(|parent| Some(parent.unwrap_or(root)));
        let parents = parents.chain([None]).chain(users.iter().copied().map(Some));
        let node = |parent| Node { parent, share: Some(1.0), ..Node::default() };
        Self {
            nodes: parents.map(node).collect(),
            root,
            children: vec![Vec::new(); root + 1],
            mean_life: options.half_life.map_or(f64::INFINITY, |h| h.seconds() as f64 / 0.693),
            period: options.calc_period.seconds().max(1),
            updated: 0,
            is_ranked: false,
        }
    }

    /// One for each account. One without a share lets its children compete a level up.
    pub fn set_shares(&mut self, shares: impl Iterator<Item = Option<f64>>) {
        self.nodes.iter_mut().zip(shares).for_each(|(node, share)| node.share = share);
        self.children.iter_mut().for_each(Vec::clear);
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, n)| n.share.is_some()) {
            let mut above = std::iter::successors(node.parent, |&at| self.nodes[at].parent);
            if let Some(parent) = above.find(|&at| self.nodes[at].share.is_some()) {
                self.children[parent].push(index);
            }
        }
        self.is_ranked = false;
    }

    pub fn bill(&mut self, user: usize, rate: f64, now: i64) {
        self.update(now);
        let mut at = Some(self.root + 1 + user);
        while let Some(node) = at.map(|at| &mut self.nodes[at]) {
            node.rate += rate;
            node.correction -= rate * (now - self.updated) as f64;
            at = node.parent;
        }
    }

    /// Slurm does this once in each period, and so ranks by usage that is up to a period old.
    fn update(&mut self, now: i64) {
        let tick = now - now.rem_euclid(self.period);
        if tick <= self.updated {
            return;
        }
        let seconds = (tick - self.updated) as f64;
        let lost = -libm::expm1(-seconds / self.mean_life);
        let counted = if lost > 0.0 { lost * self.mean_life } else { seconds };
        for node in &mut self.nodes {
            let kept = (node.usage + std::mem::take(&mut node.correction)) * (1.0 - lost);
            node.usage = (kept + node.rate * counted).max(0.0);
        }
        (self.updated, self.is_ranked) = (tick, false);
    }

    /// Brings [`FairTree::factor`] up to date.
    pub fn rank(&mut self, now: i64) {
        self.update(now);
        if std::mem::replace(&mut self.is_ranked, true) {
            return;
        }
        for node in &mut self.nodes {
            node.level = node.share.filter(|&share| share > 0.0).map_or(0.0, |s| s / node.usage);
        }
        let (nodes, root) = (&self.nodes, self.root);
        for children in &mut self.children {
            let by_level = |a: usize, b: usize| nodes[b].level.total_cmp(&nodes[a].level);
            children.sort_by(|&a, &b| by_level(a, b).then((b > root).cmp(&(a > root))));
        }
        let users = self.nodes.len() - root - 1;
        self.descend(root, false, &mut (users, users));
    }

    /// `ranks` holds the last one given, and the next.
    fn descend(&mut self, account: usize, mut is_tied: bool, ranks: &mut (usize, usize)) {
        let users = self.nodes.len() - self.root - 1;
        let mut last_level = None;
        for index in 0..self.children[account].len() {
            let (child, next) = (self.children[account][index], ranks.1);
            let level = self.nodes[child].level;
            is_tied = last_level.map_or(is_tied, |last| last == level);
            if child > self.root {
                *ranks = (if is_tied { ranks.0 } else { next }, next - 1);
                self.nodes[child].factor = ranks.0 as f64 / users as f64;
            } else {
                self.descend(child, is_tied, ranks);
            }
            // An account without users has no rank to tie with.
            last_level = if ranks.1 < next { Some(level) } else { last_level };
        }
    }

    /// Of each account, as of the last period.
    pub fn usage(&mut self, now: i64) -> Vec<f64> {
        self.update(now);
        self.nodes[..self.root].iter().map(|node| node.usage).collect()
    }

    pub fn factor(&self, user: usize) -> f64 {
        self.nodes[self.root + 1 + user].factor
    }
}
