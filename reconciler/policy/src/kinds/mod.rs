//! The kinds of rule. Each has one file, and one line in the list below.

mod accounts;
mod balance;
mod budget;
mod contribution;
mod fairshare;
mod fixed;
mod grants;
mod kind;
mod list;
mod sharing;
mod softmax;
mod unknown;

pub use accounts::Accounts;
pub use balance::Basis;
pub use budget::Budget;
pub use fairshare::Fairshare;
pub use grants::{Grants, Sanction};
pub use sharing::{Claim, Nodes, Owner, Rate};
pub use softmax::{Capacity, Headroom, Order, Softmax};

list::rule_kinds! {
    contribution => Contribution(terms: crate::Metering),
    fixed => Fixed(terms: crate::Shares),
    balance => Balance { basis: Basis, consumed: crate::Metering },
    /// The members are the owners. Its wait before sharing more is its `decrease_after`.
    sharing => Sharing(terms: Vec<Owner>),
    softmax => Softmax(terms: Softmax),
    budget => Budget(terms: Budget),
    fairshare => Fairshare(terms: Fairshare),
    accounts => Accounts(terms: Accounts),
    grants => Grants(terms: Grants),
}
