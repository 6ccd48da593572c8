//! The two kinds of usage that a rule sets against each other.

#[derive(Clone, Copy)]
pub enum Flow {
    Contributed,
    Consumed,
}

impl Flow {
    /// In the order of every pair of figures.
    pub const BOTH: [Self; 2] = [Self::Contributed, Self::Consumed];

    pub fn of<T>(self, [contributed, consumed]: [T; 2]) -> T {
        match self {
            Self::Contributed => contributed,
            Self::Consumed => consumed,
        }
    }

    pub fn title(self) -> &'static str {
        self.of(["Contributed", "Consumed"])
    }
}
