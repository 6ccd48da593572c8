//! Telling which cell of a row is which, when free text holds the delimiter.

use super::columns::{Column, Shape, columns};
use super::header::Header;
use super::job::{Field, Row, is_unset};
use crate::Options;

/// The most pieces of one list that a delimiter such as `,` has cut.
const LONGEST_LIST: usize = 64;
/// Columns times spare delimiters. A row past this is not worked out.
const LARGEST_PUZZLE: usize = 1 << 24;

/// A cell for each column, or nothing where the row can be read in ways that differ there.
pub type Cells<'t> = Vec<Option<&'t str>>;

pub struct Layout<'o> {
    pub delimiter: String,
    columns: Vec<Column>,
    options: &'o Options,
}

impl<'o> Layout<'o> {
    pub fn new(header: &Header, options: &'o Options) -> Result<Self, String> {
        let layout =
            Self { delimiter: header.delimiter.clone(), columns: columns(&header.names), options };
        let has = |field| layout.columns.iter().any(|column| column.field == Some(field));
        let needed = [
            (has(Field::RawId) || has(Field::Id), "JobID"),
            (has(Field::Account), "Account"),
            (has(Field::Cores) || has(Field::Tres), "AllocCPUS"),
            (has(Field::Start), "Start"),
            (has(Field::End) || has(Field::Elapsed), "End"),
        ];
        let missing: Vec<_> = needed.iter().filter(|need| !need.0).map(|need| need.1).collect();
        if !missing.is_empty() {
            return Err(format!(
                "the dump has no column {}; run sacct with --format=Cluster,JobID,JobIDRaw,Account,User,Partition,State,Submit,Start,End,ElapsedRaw,Timelimit,AllocCPUS,AllocTRES",
                missing.join(", and no ")
            ));
        }
        if !has(Field::Cluster) && options.site_id.is_none() {
            return Err("the dump has no column Cluster; add it, or give --site-id".to_owned());
        }
        Ok(layout)
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn width_of(&self, text: &str) -> usize {
        text.matches(&*self.delimiter).count() + 1
    }

    pub fn has(&self, shape: Shape) -> bool {
        self.columns.iter().any(|column| column.shape == shape)
    }

    fn pieces<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        text.split(&*self.delimiter).map(str::trim)
    }

    pub fn is_blank(&self, text: &str) -> bool {
        self.pieces(text).all(|piece| piece.trim_matches('"').is_empty())
    }

    pub fn row<'t>(&self, cells: &Cells<'t>) -> Row<'t> {
        self.columns
            .iter()
            .zip(cells)
            .filter_map(|(column, cell)| column.field.zip(*cell))
            .collect()
    }

    /// Whether the cells that decide the usage are all certain.
    pub fn is_clear(&self, cells: &Cells) -> bool {
        self.columns
            .iter()
            .zip(cells)
            .all(|(column, cell)| cell.is_some() || !column.decides_usage())
    }

    /// Whether `text` reaches the first free text, with cells before it that a row could have.
    pub fn may_begin_row(&self, text: &str) -> bool {
        let mut pieces = self.pieces(text);
        let is_cut = |column: &Column| column.shape.holds(&self.delimiter);
        let mut leading =
            self.columns.iter().take_while(|one| one.shape != Shape::FreeText && !is_cut(one));
        leading.all(|column| pieces.next().is_some_and(|cell| self.fits(column, cell, false)))
            && pieces.next().is_some()
    }

    pub fn has_job_id(&self, text: &str) -> bool {
        let mut cells = self.columns.iter().zip(self.pieces(text));
        cells.any(|(column, cell)| column.shape == Shape::Id && self.fits(column, cell, true))
    }

    pub fn has_time(&self, text: &str) -> bool {
        self.pieces(text).any(|piece| !is_unset(piece) && Shape::Time.fits(piece, self.options))
    }

    /// Whether `text` is a whole row, with an id and times where they belong.
    pub fn is_row(&self, text: &str) -> bool {
        if self.width_of(text) != self.width() {
            return self.cells(text).is_some();
        }
        self.columns
            .iter()
            .zip(self.pieces(text))
            .all(|(column, cell)| self.fits(column, cell, false))
    }

    fn fits(&self, column: &Column, cell: &str, is_strict: bool) -> bool {
        match (is_strict, column.is_anchor()) {
            (false, false) => true,
            // sacct itself never leaves one empty.
            (true, true) if cell.is_empty() => false,
            _ => column.shape.fits(cell, self.options),
        }
    }

    /// Nothing if there are too few, or if no reading of the spare delimiters gives a row.
    pub fn cells<'t>(&self, text: &'t str) -> Option<Cells<'t>> {
        let spare = self.width_of(text).checked_sub(self.width())?;
        if spare == 0 {
            return Some(self.pieces(text).map(Some).collect());
        } else if spare.saturating_mul(self.width()) > LARGEST_PUZZLE {
            return Some(vec![None; self.width()]);
        }
        let cuts = text.match_indices(&*self.delimiter).map(|(at, cut)| at + cut.len());
        let starts: Vec<usize> =
            [0].into_iter().chain(cuts).chain([text.len() + self.delimiter.len()]).collect();
        let puzzle = |is_strict| Puzzle { layout: self, text, starts: &starts, spare, is_strict };
        // One odd value must not make the whole row unreadable.
        puzzle(true).solve().or_else(|| puzzle(false).solve())
    }
}

/// A row with spare delimiters. A cell's *shift* is the number of them that come before it.
struct Puzzle<'a, 't> {
    layout: &'a Layout<'a>,
    text: &'t str,
    /// Of each piece between two delimiters, and of one past the end.
    starts: &'a [usize],
    spare: usize,
    is_strict: bool,
}

impl<'t> Puzzle<'_, 't> {
    /// The cell of a column that has the shift `from`, and leaves the next one the shift `to`.
    fn cell(&self, index: usize, from: usize, to: usize) -> &'t str {
        let end = self.starts[index + to + 1] - self.layout.delimiter.len();
        self.text[self.starts[index + from]..end].trim()
    }

    /// The shifts among `open` that a column of a fixed shape can leave.
    fn moves(&self, index: usize, from: usize, open: &[bool]) -> impl Iterator<Item = usize> {
        let column = &self.layout.columns[index];
        let is_list = column.shape.holds(&self.layout.delimiter);
        let last = self.spare.min(from + if is_list { LONGEST_LIST } else { 0 });
        (from..=last).filter(move |&to| {
            open[to]
                && self.layout.fits(column, self.cell(index, from, to), self.is_strict || to > from)
        })
    }

    fn solve(&self) -> Option<Cells<'t>> {
        let columns = &self.layout.columns;
        // For each column, the shifts from which the rest of the row can be read.
        let mut open = vec![vec![false; self.spare + 1]; columns.len() + 1];
        open[columns.len()][self.spare] = true;
        for (index, column) in columns.iter().enumerate().rev() {
            let next = &open[index + 1];
            let last = next.iter().rposition(|&is_open| is_open)?;
            let is_open = |from| match column.shape {
                Shape::FreeText => from <= last,
                _ => self.moves(index, from, next).next().is_some(),
            };
            open[index] = (0..=self.spare).map(is_open).collect();
        }
        let (mut shifts, mut cells) = (open[0][0].then(|| vec![0])?, Vec::new());
        for (index, (column, next)) in columns.iter().zip(&open[1..]).enumerate() {
            let is_free = column.shape == Shape::FreeText;
            let moves: Vec<(usize, usize)> = if is_free {
                (shifts[0]..=self.spare).filter(|&to| next[to]).map(|to| (shifts[0], to)).collect()
            } else {
                let all = |&from: &usize| self.moves(index, from, next).map(move |to| (from, to));
                shifts.iter().flat_map(all).collect()
            };
            let mut readings = moves.iter().map(|&(from, to)| self.cell(index, from, to));
            let first = readings.next().filter(|_| !is_free || shifts.len() == 1);
            cells.push(first.filter(|first| readings.all(|other| other == *first)));
            shifts = moves.iter().map(|&(_, to)| to).collect();
            shifts.sort_unstable();
            shifts.dedup();
        }
        Some(cells)
    }
}
