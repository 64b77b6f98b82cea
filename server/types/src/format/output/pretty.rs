//! PrettyCompact: a table for a terminal. Rows are held back, since a column is as wide as its widest value.

use arrow::array::RecordBatch;
use unicode_width::UnicodeWidthStr;

use super::{Writer, cell::Style};
use crate::{Column, DataType, format::FormatSettings};

/// Once this much is held back it is printed, and a new table begins.
const MAX_TABLE_BYTES: usize = 4 << 20;
/// One long value does not widen every row beyond this.
const MAX_PADDED_WIDTH: usize = 250;
/// A table of this many rows repeats the names at its foot.
const FOOTER_MIN_ROWS: usize = 50;

pub(super) struct Pretty {
    settings: FormatSettings,
    held: Vec<Vec<String>>,
    held_bytes: usize,
    rows_printed: u64,
    rows_seen: u64,
}

impl Pretty {
    pub fn new(settings: &FormatSettings) -> Self {
        Self { settings: settings.clone(), held: Vec::new(), held_bytes: 0, rows_printed: 0, rows_seen: 0 }
    }

    fn print_table(&mut self, columns: &[Column], out: &mut Vec<u8>) {
        if self.held.is_empty() {
            return;
        }
        let last_number = self.rows_printed + self.held.len() as u64;
        let table = Table::new(columns, &self.held, last_number.to_string().len() + 2);
        out.extend(table.rule(['┌', '┬', '┐'], true).bytes());
        for (row, number) in self.held.iter().zip(self.rows_printed + 1..) {
            out.extend(table.row(row, number).bytes());
        }
        out.extend(table.rule(['└', '┴', '┘'], self.held.len() >= FOOTER_MIN_ROWS).bytes());
        (self.held, self.held_bytes, self.rows_printed) = (Vec::new(), 0, last_number);
    }
}

impl Writer for Pretty {
    fn write(&mut self, columns: &[Column], batch: &RecordBatch, out: &mut Vec<u8>) {
        let settings = self.settings.clone();
        let wanted = settings.output_format_pretty_max_rows.saturating_sub(self.rows_seen);
        self.rows_seen += batch.num_rows() as u64;
        let arrays = columns.iter().zip(batch.columns());
        let writers: Vec<_> =
            arrays.map(|(column, array)| Style::Plain.writer(&column.data_type, array.as_ref(), &settings)).collect();
        let mut bytes = Vec::new();
        for row in 0..wanted.min(batch.num_rows() as u64) as usize {
            let cells = writers.iter().map(|write| {
                bytes.clear();
                write(&mut bytes, row);
                self.held_bytes += bytes.len() + size_of::<String>();
                printable(&bytes)
            });
            self.held.push(cells.collect());
            if self.held_bytes >= MAX_TABLE_BYTES {
                self.print_table(columns, out);
            }
        }
    }

    fn finish(&mut self, columns: &[Column], out: &mut Vec<u8>) {
        self.print_table(columns, out);
        if self.rows_printed < self.rows_seen {
            out.extend(format!("Showed {} out of {} rows.\n", self.rows_printed, self.rows_seen).bytes());
        }
    }
}

/// Shows control characters as their pictures, so that a value cannot command the terminal. Line breaks stay.
fn printable(bytes: &[u8]) -> String {
    let picture = |character: char| match character {
        '\n' => character,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    String::from_utf8_lossy(bytes).chars().map(picture).collect()
}

struct Table {
    columns: Vec<Heading>,
    /// The width of the row numbers.
    margin: usize,
}

struct Heading {
    name: String,
    width: usize,
    aligns_right: bool,
}

impl Heading {
    fn pad(&self, text: &str, filler: &str) -> String {
        let padding = filler.repeat(self.width.saturating_sub(text.width()));
        if self.aligns_right { padding + text } else { text.to_owned() + &padding }
    }
}

impl Table {
    fn new(columns: &[Column], rows: &[Vec<String>], margin: usize) -> Self {
        let heading = |(index, column): (usize, &Column)| {
            let name = printable(column.name.as_bytes()).replace('\n', "␊");
            let lines = rows.iter().flat_map(|row| row[index].split('\n'));
            let width = lines.map(str::width).fold(name.width(), usize::max).min(MAX_PADDED_WIDTH);
            let aligns_right =
                !matches!(column.data_type.non_nullable(), DataType::String | DataType::Bool | DataType::Nothing);
            Heading { name, width, aligns_right }
        };
        Self { columns: columns.iter().enumerate().map(heading).collect(), margin }
    }

    fn rule(&self, [left, middle, right]: [char; 3], has_names: bool) -> String {
        let part = |column: &Heading| column.pad(if has_names { &column.name } else { "" }, "─");
        let parts: Vec<_> = self.columns.iter().map(part).collect();
        format!("{:1$}{left}─{2}─{right}\n", "", self.margin, parts.join(&format!("─{middle}─")))
    }

    /// A value with line breaks takes several lines, marked with arrows.
    fn row(&self, cells: &[String], number: u64) -> String {
        let mut cells: Vec<_> = cells.iter().map(|cell| cell.split('\n').peekable()).collect();
        let (mut text, mut label) = (String::new(), format!("{number}. "));
        while cells.iter_mut().any(|lines| lines.peek().is_some()) {
            text += &format!("{label:>0$}│", self.margin);
            for (lines, column) in cells.iter_mut().zip(&self.columns) {
                let line = lines.next();
                let before = if line.is_some() && label.is_empty() { '↳' } else { ' ' };
                let after = if lines.peek().is_some() { '↴' } else { ' ' };
                text += &format!("{before}{}{after}│", column.pad(line.unwrap_or_default(), " "));
            }
            text.push('\n');
            label.clear();
        }
        text
    }
}
