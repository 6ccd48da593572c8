//! The manual's blocks that need a Slurm.

#[path = "../manual/page.rs"]
mod page;
#[path = "../manual/session.rs"]
mod session;

#[test]
fn the_steps_on_a_real_slurm_work() {
    let _lab = crate::lab::Lab::take();
    page::assert_none(
        page::pages().iter().filter_map(|page| session::follow(page, "sh live").err()),
    );
}
