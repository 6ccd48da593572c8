//! Why a record is not scaled.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Gap,
    Absurd,
    SeveralSeries,
    NoScore,
    TooLarge,
}

impl Fault {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Gap => "the series has a gap",
            Self::Absurd => "the query's value is not from 0 to max_factor",
            Self::SeveralSeries => "the query gives several series",
            Self::NoScore => "the raw score is missing",
            Self::TooLarge => "the record or its score is too large",
        }
    }
}
